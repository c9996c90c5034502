package sam_test

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/tests/sam/samlocal"
)

// tests/sam/run runs the tests that have Built in their names.
func needBuild(t *testing.T) {
	t.Helper()
	if os.Getenv("TARRY_TEST_SAM_BUILD") == "" {
		t.Skip("needs the SAM CLI and the runtime interface emulator: run tests/sam/run")
	}
}

var loadBuilt = sync.OnceValues(func() (samlocal.Template, error) {
	return samlocal.Load(context.Background(), root, os.Getenv("TARRY_TEST_SAM_BUILD"))
})

func built(t *testing.T) samlocal.Template {
	t.Helper()
	needBuild(t)
	tpl, err := loadBuilt()
	check(t, err)
	return tpl
}

// deployed returns a stack on LocalStack, and the program and variables of one of its functions.
func deployed(t *testing.T, id string) (s *stack.Stack, bootstrap string, variables map[string]string) {
	t.Helper()
	tpl, name := built(t), awstest.New(t).Name
	t.Setenv("TARRY_TABLE", "")
	t.Setenv("TARRY_BUCKET", "")
	return open(t, stack.Config{AWS: true, Prefix: name}), tpl.Bootstrap(id), tpl.Environment(id, name, os.Getenv("AWS_ENDPOINT_URL"))
}

func TestEnvJSONIsWhatTheBuiltTemplateNeeds(t *testing.T) {
	var local map[string]map[string]string
	data, err := os.ReadFile(root + "/localstack/env.json")
	check(t, err)
	check(t, json.Unmarshal(data, &local))
	tpl, want := built(t), map[string]string{}
	for _, id := range tpl.Functions() {
		for name, value := range tpl.Environment(id, "tarry", samlocal.ContainerEndpoint) {
			if _, repeated := local["Parameters"][name]; repeated { // it may repeat the template, but not differ
				want[name] = value
			}
		}
	}
	maps.Copy(want, tpl.Overrides("tarry"))
	if diff := cmp.Diff(map[string]map[string]string{"Parameters": want}, local); diff != "" {
		t.Errorf("localstack/env.json (-want +got):\n%s", diff)
	}
}

func TestEachGapInCoveringTheBuiltTemplateIsNamed(t *testing.T) {
	tpl := built(t)
	if gaps := tpl.Gaps(samples(t)); gaps != nil {
		t.Fatal(gaps)
	}
	wantGap := func(tpl samlocal.Template, samples []samlocal.Sample, want string) {
		t.Helper()
		if gaps := tpl.Gaps(samples); len(gaps) != 1 || !strings.Contains(gaps[0], want) {
			t.Errorf("got %q, want only %q", gaps, want)
		}
	}
	for name, want := range map[string]string{
		"api-root": "Api source Root of ApiFunction", "run-batch": "of RunFunction", "sweep-alarm": "of SweepFunction", "sweep": "Schedule source",
	} {
		wantGap(tpl, slices.DeleteFunc(samples(t), func(s samlocal.Sample) bool { return s.Name == name }), want)
	}
	wantGap(tpl, append(samples(t), samlocal.Sample{Name: "audit"}), "no such function")

	for want, added := range map[string]string{
		"AuditFunction has no sample": `{"AuditFunction": {"Type": "AWS::Serverless::Function"}}`,
		"S3 source Upload":            `{"TurnFunction": {"Type": "AWS::Serverless::Function", "Properties": {"Events": {"Upload": {"Type": "S3"}}}}}`,
		"SQS source Extra":            `{"Extra": {"Type": "AWS::Lambda::EventSourceMapping", "Properties": {"FunctionName": "TurnFunction", "EventSourceArn": "arn:TurnsDeadQueue"}}}`,
	} {
		grown := samlocal.Template{Resources: maps.Clone(tpl.Resources)}
		check(t, json.Unmarshal([]byte(added), &grown.Resources))
		wantGap(grown, samples(t), want)
	}
}
