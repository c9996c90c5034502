package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/doctor"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/server/apikey"
)

func TestDoctor(t *testing.T) {
	u := newUser(t)
	u.run("doctor --stack tarry --url http://127.0.0.1:1", exitUsage, "stack")
	u.run("doctor", exitFailed, "FAILED  api", `Start a server with "tarry dev"`, "these checks failed: api")
	u.dev()
	before := u.run("agents", 0)
	results := decode[[]doctor.Result](u, "doctor", 0)
	if len(results) != 8 || slices.ContainsFunc(results, func(r doctor.Result) bool { return !r.OK }) {
		t.Errorf("got %+v", results)
	}
	u.run("agents", 0, before)
	u.run("sessions", 0, "There are no sessions.")

	u.run("agents delete billing", 0, "Agent billing is deleted.")
	u.run("agents delete billing", exitFailed, `no agent "billing"`)
}

func TestDoctorFindsADeployedStackAndTakesItsKeyAway(t *testing.T) {
	deployed := awstest.New(t)
	s, err := stack.Open(t.Context(), stack.Config{AWS: true, AWSConfig: &deployed.Config, Prefix: deployed.Name, Auth: true})
	must(t, err)
	var working sync.WaitGroup
	working.Go(func() { _ = s.Work(t.Context()) })
	t.Cleanup(func() { working.Wait(); must(t, s.Close()) })
	api := httptest.NewServer(s.Handler())
	defer api.Close()
	cloudFormation := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Action") != "DescribeStacks" || r.FormValue("StackName") != "shop" {
			http.Error(w, `<ErrorResponse><Error><Code>ValidationError</Code><Message>Stack does not exist</Message></Error></ErrorResponse>`, http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprintf(w, `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><StackName>shop</StackName><Outputs>
			<member><OutputKey>ApiUrl</OutputKey><OutputValue>%s</OutputValue></member>
			<member><OutputKey>TableName</OutputKey><OutputValue>%s</OutputValue></member>
			<member><OutputKey>BucketName</OutputKey><OutputValue>%[2]s</OutputValue></member>
			</Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`, api.URL, deployed.Name)
	}))
	defer cloudFormation.Close()
	t.Setenv("AWS_ENDPOINT_URL_CLOUDFORMATION", cloudFormation.URL)

	u := newUser(t)
	u.env["TARRY_API_KEY"] = "another stack's"
	u.run("doctor --stack other", exitFailed, "does not exist")
	u.run("doctor --stack shop", 0, "ok      stream", "ok      timer", "ok      cleanup")
	if keys := decode[[]apikey.Key](u, "keys list --stack shop", 0); len(keys) > 0 {
		t.Errorf("keys are left: %+v", keys)
	}
}
