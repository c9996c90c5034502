package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"
)

// stack is a stack as CloudFormation describes it. Its status is empty if there is none.
type stack struct {
	name, id   string
	status     types.StackStatus
	updated    time.Time
	parameters Values
}

func readStack(ctx context.Context, client *cloudformation.Client, name string) (stack, error) {
	s := stack{name: name, parameters: Values{}}
	out, err := client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && strings.HasSuffix(refusal.ErrorMessage(), "does not exist") {
		return s, nil // which has no code of its own
	}
	if err != nil {
		return s, fmt.Errorf("read stack %s: %w", name, err)
	}
	for _, found := range out.Stacks {
		s.id, s.status, s.updated = aws.ToString(found.StackId), found.StackStatus, aws.ToTime(found.LastUpdatedTime)
		if s.status != types.StackStatusReviewInProgress { // an empty shell, which SAM creates anew
			for _, p := range found.Parameters {
				s.parameters[aws.ToString(p.ParameterKey)] = aws.ToString(p.ParameterValue)
			}
		}
	}
	return s, nil
}

func (s stack) busy() bool {
	return strings.HasSuffix(string(s.status), "_IN_PROGRESS") && s.status != types.StackStatusReviewInProgress
}

// wayOut says what must happen before the stack can be deployed, or "" if nothing.
func (s stack) wayOut() string {
	command := func(verb string) string { return "`aws cloudformation " + verb + " --stack-name " + s.name + "`" }
	switch s.status {
	case types.StackStatusRollbackComplete:
		return "Its first creation failed, and CloudFormation can only delete it. It has never served a turn. " +
			"Mend the cause, and deploy with RECREATE=yes to delete it and start again."
	case types.StackStatusCreateFailed, types.StackStatusRollbackFailed:
		return "Its first creation failed, and left resources behind. Mend the cause, delete it with " + command("delete-stack") + ", and deploy again."
	case types.StackStatusDeleteFailed:
		return "Mend the cause, finish deleting it with " + command("delete-stack") + ", and deploy again. " +
			"The new stack gets a new table and bucket, and the old ones stay."
	case types.StackStatusUpdateRollbackFailed:
		return "Do not delete it. Mend the cause, finish the rollback with " + command("continue-update-rollback") + ", and deploy again."
	case types.StackStatusUpdateFailed, types.StackStatusImportRollbackFailed:
		return "Do not delete it. Mend the cause, roll it back with " + command("rollback-stack") + ", and deploy again."
	}
	if s.busy() {
		return "CloudFormation is still at work on it. Deploy again when it has finished: " + command("describe-stack-events") + " shows how far it is."
	}
	return ""
}

const (
	memoryAdvice = "Deploy with RunMemory=512, or ask AWS Support to lift the account's limit on a function's memory."
	namesAdvice  = "The log group /tarry/STACK and the queues STACK-* must not exist before the stack does. " +
		"Delete those that an earlier stack left, once you have what they hold, or choose another STACK."
)

// advice pairs words in a failure's reason with the way out.
var advice = []struct{ words, text string }{
	{"MemorySize", memoryAdvice},
	{"UnreservedConcurrentExecution", "The account has too little concurrency to reserve any: deploy with MaxRequests=0."},
	{"already exists", namesAdvice},
	{"60 seconds after deleting a queue", "SQS frees a queue's name after a minute: deploy again then."},
	{"KMS key", "The policy of KmsKeyArn must let logs.REGION.amazonaws.com use the key."},
	{"not authorized", "The credentials that deploy need that permission."},
}

// history tells of the stack's last operation: the first thing that failed, and what
// it left behind.
func (s stack) history(ctx context.Context, client *cloudformation.Client) []string {
	events, err := s.lastOperation(ctx, client)
	if err != nil {
		return []string{fmt.Sprintf("Its events, which hold the cause, cannot be read: %v", err)}
	}
	var lines []string
	if i := slices.IndexFunc(events, isCause); i >= 0 {
		lines = explain("The first cause", events[i])
		// A rollback that is stuck has a cause of its own.
		if j := slices.IndexFunc(events, func(e types.StackEvent) bool {
			return strings.HasSuffix(string(e.ResourceStatus), "ROLLBACK_IN_PROGRESS")
		}); j > i {
			if k := slices.IndexFunc(events[j:], isCause); k >= 0 {
				lines = append(lines, explain("The rollback stopped", events[j+k])...)
			}
		}
	}
	for _, e := range events {
		if e.ResourceStatus != types.ResourceStatusDeleteSkipped {
			continue
		}
		kind, effect := aws.ToString(e.ResourceType), "A new stack makes its own, and this one stays until you delete it."
		if kind == "AWS::Logs::LogGroup" || kind == "AWS::SQS::Queue" {
			effect = "A new stack needs its name, so delete it first."
		}
		lines = append(lines, fmt.Sprintf("It left the %s %s. %s", kind, aws.ToString(e.PhysicalResourceId), effect))
	}
	return lines
}

func explain(label string, e types.StackEvent) []string {
	reason := aws.ToString(e.ResourceStatusReason)
	lines := []string{fmt.Sprintf("%s, at %s: %s", label, aws.ToString(e.LogicalResourceId), reason)}
	for _, a := range advice {
		if strings.Contains(reason, a.words) {
			return append(lines, a.text)
		}
	}
	return lines
}

// isCause tells a failure from its echoes: one failure cancels whatever is under way.
// A stack that fails before any resource does gives the reason as it rolls back.
func isCause(e types.StackEvent) bool {
	status, reason := string(e.ResourceStatus), aws.ToString(e.ResourceStatusReason)
	failed := strings.HasSuffix(status, "_FAILED") || strings.HasSuffix(status, "ROLLBACK_IN_PROGRESS")
	return failed && reason != "" && !strings.HasSuffix(reason, " cancelled") && !strings.HasPrefix(reason, "The following resource")
}

// lastOperation returns the events since the last create, update or delete began, oldest first.
func (s stack) lastOperation(ctx context.Context, client *cloudformation.Client) ([]types.StackEvent, error) {
	starts := []types.ResourceStatus{types.ResourceStatusCreateInProgress, types.ResourceStatusUpdateInProgress, types.ResourceStatusDeleteInProgress}
	var events []types.StackEvent
	pages := cloudformation.NewDescribeStackEventsPaginator(client, &cloudformation.DescribeStackEventsInput{StackName: &s.id})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		events = append(events, page.StackEvents...)
		start := slices.IndexFunc(events, func(e types.StackEvent) bool {
			return aws.ToString(e.PhysicalResourceId) == s.id && slices.Contains(starts, e.ResourceStatus)
		})
		if start >= 0 {
			events = events[:start]
			break
		}
	}
	slices.Reverse(events)
	return events, nil
}
