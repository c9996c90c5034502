package sam_test

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/aws/deploy"
)

const (
	functionType = "AWS::Lambda::Function"
	mappingType  = "AWS::Lambda::EventSourceMapping"
)

// concurrency returns the most invocations that each queue's mapping can start. It fails
// the test for what Lambda refuses, and for a queue that is sent to and not read.
func (tpl transformed) concurrency(t *testing.T, parameters deploy.Values) map[string]int {
	t.Helper()
	for name, value := range parameters {
		p := tpl.Parameters[name]
		if n, _ := strconv.Atoi(value); p == nil || n < number(p, "MinValue") || p["MaxValue"] != nil && n > number(p, "MaxValue") {
			t.Fatalf("CloudFormation refuses %s=%s", name, value)
		}
	}
	most := map[string]int{}
	functions := tpl.resources(functionType, parameters)
	for name, m := range tpl.resources(mappingType, parameters) {
		queue := m["EventSourceArn"].(string)
		capped, pollers := number(m, "ScalingConfig", "MaximumConcurrency"), number(m, "ProvisionedPollerConfig", "MaximumPollers")
		switch {
		case m["ScalingConfig"] != nil && (capped < 2 || capped > 1000 || m["ProvisionedPollerConfig"] != nil),
			m["ProvisionedPollerConfig"] != nil && (pollers < 2 || pollers > 2000):
			t.Fatalf("Lambda refuses %s: %v", name, m)
		case m["Enabled"] == "false":
			for function, f := range functions {
				if slices.Contains(slices.Collect(maps.Values(field(f, "Environment", "Variables").(object))), any(queue)) {
					t.Fatalf("%s sends to %s, which nothing reads", function, queue)
				}
			}
		case capped+pollers == 0:
			t.Fatalf("%s has no cap", name)
		default:
			most[queue] = capped + 10*pollers
		}
	}
	return most
}

func fit(t *testing.T, quota int, given deploy.Values) deploy.Values {
	t.Helper()
	source, err := deploy.ReadTemplate(root + "/template.yaml")
	check(t, err)
	plan, err := deploy.Fit(source, deploy.Quota{Total: quota, Unreserved: quota}, nil, given)
	check(t, err)
	return plan.Values
}

func TestTheMappingsFitEveryQuota(t *testing.T) {
	tpl := readTransformed(t)
	for quota := 10; quota < 1100; quota += 1 + quota/20 {
		most, sum := tpl.concurrency(t, fit(t, quota, nil)), 0
		for _, n := range most {
			sum += n
		}
		if sum+2 > quota {
			t.Errorf("a quota of %d leaves nothing for the API and the sweep: %v", quota, most)
		}
		if quota > 349 && !maps.Equal(most, tpl.concurrency(t, nil)) {
			t.Errorf("a quota of %d gets %v, and not the defaults", quota, most)
		}
	}
}

func TestMaxRunsGoesPastAThousand(t *testing.T) {
	tpl := readTransformed(t)
	for _, runs := range []int{2, 1000, 1010, 20000} {
		parameters := fit(t, 30000, deploy.Values{"MaxRuns": strconv.Itoa(runs)})
		told := number(tpl.resources(functionType, parameters)["RunFunction"], "Environment", "Variables", "TARRY_MAX_RUNS")
		if got := tpl.concurrency(t, parameters)["RunsQueue"]; got != runs || told != runs {
			t.Errorf("MaxRuns=%d gives %d workers, and the engine is told of %d", runs, got, told)
		}
	}
}

func TestTheDefaultsAskForNothingThatANewAccountRefuses(t *testing.T) {
	tpl := readTransformed(t)
	for name, f := range tpl.resources(functionType, nil) {
		if number(f, "MemorySize") != 512 || f["ReservedConcurrentExecutions"] != nil || f["RecursiveLoop"] != "Allow" {
			t.Errorf("%s has %v", name, f)
		}
	}
	if got := number(tpl.resources(functionType, deploy.Values{"RunMemory": "2048"})["RunFunction"], "MemorySize"); got != 2048 {
		t.Errorf("RunMemory=2048 gives %d", got)
	}
}

func TestAThrottledMessageIsHiddenLittleLongerThanLambdaDemands(t *testing.T) {
	tpl := readTransformed(t)
	functions, queues := tpl.resources(functionType, nil), tpl.resources("AWS::SQS::Queue", nil)
	var watched []any
	for _, metric := range list(tpl.resources("AWS::CloudWatch::Alarm", nil)["ThrottlesAlarm"]["Metrics"]) {
		for _, dimension := range list(field(metric, "MetricStat", "Metric", "Dimensions")) {
			watched = append(watched, field(dimension, "Value"))
		}
	}
	for name, m := range tpl.resources(mappingType, nil) {
		timeout, hidden := number(functions[m["FunctionName"].(string)], "Timeout"), number(queues[m["EventSourceArn"].(string)], "VisibilityTimeout")
		if hidden < timeout || hidden > max(timeout, 60) {
			t.Errorf("%s hides a message for %d s, and its function has %d s", name, hidden, timeout)
		}
		if !slices.Contains(watched, m["FunctionName"]) {
			t.Errorf("no alarm tells when %s is throttled", name)
		}
	}
}

// allows reports whether a function's role grants a request, made through the service via.
func (tpl transformed) allows(parameters deploy.Values, function, action, resource, via string) bool {
	role := tpl.resources("AWS::IAM::Role", parameters)[tpl.resources(functionType, parameters)[function]["Role"].(string)]
	policies := list(role["Policies"])
	for _, name := range list(role["ManagedPolicyArns"]) {
		policies = append(policies, tpl.resources("AWS::IAM::ManagedPolicy", parameters)[name.(string)])
	}
	matches := func(patterns any, s string) bool {
		return slices.ContainsFunc(list(patterns), func(p any) bool {
			return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(p.(string)), `\*`, ".*") + "$").MatchString(s)
		})
	}
	for _, policy := range policies {
		for _, s := range list(field(policy, "PolicyDocument", "Statement")) {
			if field(s, "Effect") == "Allow" && matches(field(s, "Action"), action) && matches(field(s, "Resource"), resource) &&
				(field(s, "Condition") == nil || matches(field(s, "Condition", "StringEquals", "kms:ViaService"), via)) {
				return true
			}
		}
	}
	return false
}

func TestRunAloneMayUseEveryKindOfBedrockModel(t *testing.T) {
	tpl := readTransformed(t)
	const invoke, guard = "bedrock:InvokeModelWithResponseStream", "bedrock:ApplyGuardrail"
	for resource, action := range map[string]string{
		":foundation-model/amazon.nova-pro-v1:0":                 invoke,
		"123456789012:inference-profile/us.amazon.nova-pro-v1:0": invoke,
		"123456789012:application-inference-profile/a1":          "bedrock:GetInferenceProfile",
		"123456789012:provisioned-model/a1":                      invoke,
		"123456789012:imported-model/a1":                         invoke,
		"123456789012:custom-model-deployment/a1":                invoke,
		"123456789012:prompt-router/a1":                          invoke,
		"123456789012:default-prompt-router/amazon.nova:1":       invoke,
		"123456789012:guardrail/a1":                              guard,
		"123456789012:guardrail-profile/us.guardrail.v1:0":       guard,
	} {
		for function := range tpl.resources(functionType, nil) {
			if got := tpl.allows(nil, function, action, "arn:aws:bedrock:us-west-2:"+resource, ""); got != (function == "RunFunction") {
				t.Errorf("%s may use %s: %t", function, resource, got)
			}
		}
	}
}

func TestACustomersKeyServesEveryServiceAndNothingElse(t *testing.T) {
	const key = "arn:aws:kms:us-east-1:123456789012:key/a1"
	tpl, parameters := readTransformed(t), deploy.Values{"KmsKeyArn": key}
	for function := range tpl.resources(functionType, parameters) {
		for service, want := range map[string]bool{"logs": true, "dynamodb": true, "s3": true, "sqs": true, "secretsmanager": true, "ec2": false} {
			for _, action := range []string{"kms:Decrypt", "kms:GenerateDataKey"} {
				if got := tpl.allows(parameters, function, action, key, service+".us-east-1.amazonaws.com"); got != want {
					t.Errorf("%s has %s through %s: %t", function, action, service, got)
				}
			}
		}
	}
}

// Lambda checks this as it makes a mapping, and a refusal rolls the stack back.
func TestEachFunctionMayReadItsQueues(t *testing.T) {
	tpl := readTransformed(t)
	for name, m := range tpl.resources(mappingType, nil) {
		for _, action := range []string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"} {
			if !tpl.allows(nil, m["FunctionName"].(string), action, m["EventSourceArn"].(string), "") {
				t.Errorf("%s lacks %s", name, action)
			}
		}
	}
}

func TestWhatOutlivesAStackIsNotInTheNextOnesWay(t *testing.T) {
	for name, r := range readTransformed(t).Resources {
		named := slices.ContainsFunc(slices.Collect(maps.Keys(r.Properties)), func(key string) bool { return strings.HasSuffix(key, "Name") })
		if r.DeletionPolicy != "" && (named || r.DeletionPolicy != "RetainExceptOnCreate") {
			t.Errorf("%s has a fixed name (%t), or outlives a failed creation (%s)", name, named, r.DeletionPolicy)
		}
	}
}
