package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/tarry-run/tarry/internal/aws/deploy"
)

const stackID = "arn:aws:cloudformation:us-east-1:123456789012:stack/tarry/1"

type event struct{ resource, kind, status, reason string }

// account is CloudFormation and Lambda on loopback, with at most one stack, and SAM.
type account struct {
	t        *testing.T
	template deploy.Template
	url      string

	mu               sync.Mutex
	name             string
	quota, memory    int
	denied           string // an action
	status           string
	parameters       deploy.Values
	events           []event // oldest first
	consents         bool
	stuck            bool // a deletion fails
	applied, deleted int
}

func newAccount(t *testing.T, quota int) *account {
	template, err := deploy.ReadTemplate("../../../template.yaml")
	if err != nil {
		t.Fatal(err)
	}
	a := &account{t: t, template: template, name: "tarry", quota: quota, memory: 512}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

// deploy runs "make deploy", and returns all that the user reads.
func (a *account) deploy(parameters string) (output string, ok bool) {
	var log strings.Builder
	err := deploy.Deployment{
		AWS:      aws.Config{Region: "us-east-1", BaseEndpoint: &a.url, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")},
		Template: a.template, Stack: a.name, Parameters: strings.Fields(parameters),
		Consent: func(string) bool { return a.consents }, Apply: a.apply, Log: &log,
	}.Run(a.t.Context())
	return fmt.Sprint(log.String(), err), err == nil
}

func (a *account) succeeds(parameters string, says ...string) {
	a.t.Helper()
	a.expect(true, parameters, says)
}

func (a *account) fails(parameters string, says ...string) {
	a.t.Helper()
	a.expect(false, parameters, says)
}

func (a *account) expect(want bool, parameters string, says []string) {
	a.t.Helper()
	output, ok := a.deploy(parameters)
	if ok != want || slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(output, s) }) {
		a.t.Fatalf("deploy %q succeeded: %t, want %t and %q:\n%s", parameters, ok, want, says, output)
	}
}

// has checks the stack's parameters.
func (a *account) has(parameters string) {
	a.t.Helper()
	for word := range strings.FieldsSeq(parameters) {
		if name, want, _ := strings.Cut(word, "="); a.parameters[name] != want {
			a.t.Errorf("%s is %q, want %s", name, a.parameters[name], want)
		}
	}
}

func (a *account) enter(status, reason string) {
	a.status = status
	a.events = append(a.events, event{"tarry", "AWS::CloudFormation::Stack", status, reason})
}

func (a *account) apply(_ context.Context, words []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.applied++
	verb, rollback := "UPDATE", "UPDATE_ROLLBACK"
	switch a.status {
	case "", "REVIEW_IN_PROGRESS", "DELETE_COMPLETE":
		verb, rollback, a.parameters = "CREATE", "ROLLBACK", nil
	case "CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE":
	default:
		return fmt.Errorf("Stack:%s is in %s state and can not be updated", stackID, a.status)
	}
	next := deploy.Values{}
	for name, p := range a.template.Parameters {
		next[name] = p.Default
	}
	maps.Copy(next, a.parameters)
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		if n, _ := strconv.Atoi(value); n < a.template.Parameters[name].Min || n > a.template.Parameters[name].Max && a.template.Parameters[name].Max > 0 {
			return errors.New("out of range: " + word)
		}
		next[name] = value
	}
	a.enter(verb+"_IN_PROGRESS", "User Initiated")
	var reason string
	if n, _ := strconv.Atoi(next["RunMemory"]); n > a.memory {
		reason = fmt.Sprint("'MemorySize' value failed to satisfy constraint: Member must have value less than or equal to ", a.memory)
	}
	if n, _ := strconv.Atoi(next["MaxRequests"]); n > 0 && a.quota-n < 100 {
		reason = "Specified ReservedConcurrentExecutions for function decreases account's UnreservedConcurrentExecution below its minimum value"
	}
	if reason == "" || verb == "CREATE" {
		a.parameters = next
	}
	if reason == "" {
		a.enter(verb+"_COMPLETE", "")
		return nil
	}
	a.events = append(a.events,
		event{"Table", "AWS::DynamoDB::Table", verb + "_FAILED", "Resource creation cancelled"},
		event{"RunFunction", "AWS::Lambda::Function", verb + "_FAILED", reason})
	a.enter(rollback+"_IN_PROGRESS", "The following resource(s) failed to create: [RunFunction, Table].")
	a.enter(rollback+"_COMPLETE", "")
	return errors.New("sam deploy: exit status 1")
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if strings.Contains(r.URL.Path, "/account-settings") {
		a.settings(w)
		return
	}
	action := r.FormValue("Action")
	refuse := func(status int, code, message string) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>", code, message)
	}
	var result string
	switch {
	case action == a.denied:
		refuse(http.StatusForbidden, "AccessDenied", "User is not authorized to perform: cloudformation:"+a.denied)
		return
	case a.status == "", a.status == "DELETE_COMPLETE" && r.FormValue("StackName") != stackID:
		refuse(http.StatusBadRequest, "ValidationError", "Stack with id tarry does not exist")
		return
	case action == "DescribeStacks":
		result = a.describe()
	case action == "DescribeStackEvents":
		skip, _ := strconv.Atoi(r.FormValue("NextToken"))
		result = a.eventPage(skip)
	case action == "DeleteStack":
		a.deleted++
		a.enter("DELETE_IN_PROGRESS", "User Initiated")
		if a.stuck {
			a.events = append(a.events, event{"Bucket", "AWS::S3::Bucket", "DELETE_FAILED", "The bucket you tried to delete is not empty"})
			a.enter("DELETE_FAILED", "The following resource(s) failed to delete: [Bucket].")
		} else {
			a.enter("DELETE_COMPLETE", "")
		}
	default:
		a.t.Errorf("unexpected action %q", action)
	}
	_, _ = fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", html.EscapeString(action), result)
}

func (a *account) settings(w http.ResponseWriter) {
	if a.denied == "GetAccountSettings" {
		w.Header().Set("X-Amzn-Errortype", "AccessDeniedException")
		http.Error(w, `{"Message": "User is not authorized"}`, http.StatusForbidden)
		return
	}
	var reserved int
	if a.status != "ROLLBACK_COMPLETE" {
		reserved, _ = strconv.Atoi(a.parameters["MaxRequests"])
	}
	_, _ = fmt.Fprintf(w, `{"AccountLimit": {"ConcurrentExecutions": %d, "UnreservedConcurrentExecutions": %d}}`, a.quota, a.quota-reserved)
}

func (a *account) describe() string {
	var parameters strings.Builder
	for name, value := range a.parameters {
		fmt.Fprintf(&parameters, "<member><ParameterKey>%s</ParameterKey><ParameterValue>%s</ParameterValue></member>", name, value)
	}
	return fmt.Sprintf("<Stacks><member><StackId>%s</StackId><StackStatus>%s</StackStatus><LastUpdatedTime>%s</LastUpdatedTime><Parameters>%s</Parameters></member></Stacks>",
		stackID, a.status, time.Unix(int64(len(a.events)), 0).UTC().Format(time.RFC3339), &parameters)
}

// eventPage returns one event, counted from the newest.
func (a *account) eventPage(skip int) string {
	if skip >= len(a.events) {
		return "<StackEvents/>"
	}
	e := a.events[len(a.events)-1-skip]
	physical := "tarry-" + e.resource
	if e.resource == "tarry" {
		physical = stackID
	}
	return fmt.Sprintf("<StackEvents><member><LogicalResourceId>%s</LogicalResourceId><PhysicalResourceId>%s</PhysicalResourceId><ResourceType>%s</ResourceType>"+
		"<ResourceStatus>%s</ResourceStatus><ResourceStatusReason>%s</ResourceStatusReason></member></StackEvents><NextToken>%d</NextToken>",
		e.resource, physical, e.kind, e.status, html.EscapeString(e.reason), skip+1)
}
