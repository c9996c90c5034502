package deploy_test

import (
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/aws/deploy"
)

const (
	smallest = "MaxRuns=2 TurnConcurrency=2 ApprovalConcurrency=2 AlarmConcurrency=2 WebhookConcurrency=0 MaxBatchRuns=0"
	defaults = "MaxRuns=100 TurnConcurrency=50 ApprovalConcurrency=10 AlarmConcurrency=20 WebhookConcurrency=50 MaxBatchRuns=50"
)

func TestAStackGrowsWithItsAccount(t *testing.T) {
	a := newAccount(t, 10)
	a.succeeds("", "concurrency of 10", "L-B99A9384 --desired-value 1000")
	a.has(smallest)
	a.quota = 50
	a.succeeds("")
	a.has("MaxRuns=21 TurnConcurrency=3 ApprovalConcurrency=3 AlarmConcurrency=3 WebhookConcurrency=5 MaxBatchRuns=5")
	a.quota = 349
	a.succeeds("")
	a.has(defaults)
}

func TestAChoiceOutlastsUpdates(t *testing.T) {
	a := newAccount(t, 50)
	a.succeeds("ParameterKey=MaxRuns,ParameterValue=30 AlarmEmail=oncall@example.com")
	a.has("MaxRuns=30 TurnConcurrency=2")
	a.parameters["AlarmConcurrency"] = "5" // in the console
	a.quota = 1000
	a.succeeds("")
	a.has("MaxRuns=30 AlarmConcurrency=5 TurnConcurrency=50 AlarmEmail=oncall@example.com")
}

func TestAnUpgradeOfAStackThatWasNeverFitted(t *testing.T) {
	a := newAccount(t, 10)
	a.status, a.parameters = "CREATE_COMPLETE", deploy.Values{"MaxRuns": "100", "MaxRequests": "0"}
	a.succeeds("")
	a.has(smallest)

	a.quota, a.parameters = 1000, deploy.Values{"MaxRuns": "1000", "MaxRequests": "0"}
	a.succeeds("MaxRuns=1000", "Warning: the stack keeps its earlier size")
	a.has("MaxRuns=1000 TurnConcurrency=50")
}

func TestPollersComeAndGoWithMaxRuns(t *testing.T) {
	a := newAccount(t, 10000)
	a.succeeds("MaxRuns=5005", "Up to 5000 sessions", "bills")
	a.succeeds("")
	a.has("RunPollers=500")
	a.succeeds("RunPollers=0")
	a.has("RunPollers=0 MaxRuns=1000")
	a.succeeds("RunPollers=20")
	a.succeeds("")
	a.has("RunPollers=20")
	a.succeeds("MaxRuns=300")
	a.has("RunPollers=0 MaxRuns=300")
}

func TestTheStacksOwnReservationCountsOnce(t *testing.T) {
	a := newAccount(t, 1000)
	a.succeeds("MaxRequests=700")
	a.succeeds("")
	a.has(defaults + " MaxRequests=700")
	a.fails("MaxBatchRuns=0", "strand")
}

func TestWhatCannotWorkIsRefusedBeforeAnythingChanges(t *testing.T) {
	for _, c := range []struct {
		quota            int
		parameters, says string
	}{
		{5, "", "come to 8, the API and the sweep need 2 more"},
		{10, "MaxRuns=3", "concurrency of 10"},
		{10, "MaxRequests=2", "can give 0"},
		{1000, "MaxRequests=901", "can give 900"},
		{1000, "MaxRuns=5000", "--desired-value 5106"},
		{1000, "RunPollers=100", "does not fit"},
		{1000, "RunPollers=2 MaxRuns=50", "set only one"},
		{1000, "MaxRuns=20001", "the most is 20000"},
		{1000, "MaxRuns=1", "the least is 2"},
		{1000, "MaxBatchRuns=1", "0 turns it off"},
		{1000, "MaxRuns=many", "not a whole number"},
		{1000, "Maxruns=5", "no parameter Maxruns"},
		{1000, "MaxRuns 5", "Name=value"},
		{1000, "SubnetIds=subnet-1", "needs SecurityGroupIds"},
	} {
		a := newAccount(t, c.quota)
		if a.fails(c.parameters, c.says); a.applied > 0 {
			t.Errorf("%q reached SAM", c.parameters)
		}
	}
	a := newAccount(t, 1000)
	a.name = strings.Repeat("n", 65)
	a.fails("", "room for 64")
}

func TestLimitsThatCannotBeReadAreAWarning(t *testing.T) {
	a := newAccount(t, 10)
	a.denied = "GetAccountSettings"
	a.succeeds("", "Warning", "lambda:GetAccountSettings")
	a.has(defaults)

	a = newAccount(t, 10)
	a.succeeds("")
	a.denied = "GetAccountSettings"
	a.succeeds("MaxRuns=3", "Warning")
	a.has("MaxRuns=3 TurnConcurrency=2 MaxBatchRuns=0")
}

func TestAFailedFirstCreationIsDeletedOnlyWithConsent(t *testing.T) {
	a := newAccount(t, 10)
	const cause = "The first cause, at RunFunction: 'MemorySize'"
	a.fails("RunMemory=1024", "looks new", "ROLLBACK_COMPLETE", cause, "RunMemory=512", "RECREATE=yes")
	a.fails("", "ROLLBACK_COMPLETE", cause, "RECREATE=yes")
	a.consents = true
	a.fails("MaxRuns=50", "does not fit")
	if a.deleted > 0 || a.applied > 1 {
		t.Fatalf("deleted %d times, and applied %d", a.deleted, a.applied)
	}
	a.succeeds("")
	a.has(smallest + " RunMemory=512")
}

func TestADeletionThatFailsSaysWhy(t *testing.T) {
	a := newAccount(t, 10)
	a.fails("RunMemory=1024")
	a.consents, a.stuck = true, true
	a.fails("", "DELETE_FAILED", "at Bucket: The bucket you tried to delete is not empty", "delete-stack")
}

func TestAFailedUpdateTellsItsOwnCause(t *testing.T) {
	a := newAccount(t, 10)
	a.succeeds("")
	a.fails("RunMemory=1024", "UPDATE_ROLLBACK_COMPLETE", "MemorySize", "works as it did")
	a.denied = "GetAccountSettings"
	a.fails("MaxRequests=5", "The first cause, at RunFunction: Specified Reserved", "MaxRequests=0")
	a.succeeds("")
}

func TestEveryOtherStateHasItsWayOut(t *testing.T) {
	for status, says := range map[string]string{
		"CREATE_FAILED": "delete-stack", "ROLLBACK_FAILED": "delete-stack", "DELETE_FAILED": "delete-stack",
		"UPDATE_ROLLBACK_FAILED": "continue-update-rollback", "UPDATE_FAILED": "rollback-stack", "IMPORT_ROLLBACK_FAILED": "rollback-stack",
		"CREATE_IN_PROGRESS": "still at work", "ROLLBACK_IN_PROGRESS": "still at work", "DELETE_IN_PROGRESS": "still at work",
		"UPDATE_COMPLETE_CLEANUP_IN_PROGRESS": "still at work",
	} {
		a := newAccount(t, 1000)
		a.status, a.consents = status, true
		if a.fails("", status, says); a.deleted+a.applied > 0 {
			t.Errorf("a stack in %s was changed", status)
		}
	}
	a := newAccount(t, 10)
	a.status, a.parameters = "REVIEW_IN_PROGRESS", deploy.Values{"MaxRuns": "500"}
	a.succeeds("")
	a.has(smallest)
}

func TestWhatAStackLeftIsNamed(t *testing.T) {
	a := newAccount(t, 1000)
	a.enter("CREATE_IN_PROGRESS", "User Initiated")
	a.events = append(a.events, event{"RunsQueue", "AWS::SQS::Queue", "CREATE_FAILED", "tarry-runs.fifo already exists"})
	a.enter("ROLLBACK_IN_PROGRESS", "The following resource(s) failed to create: [RunsQueue].")
	a.events = append(a.events,
		event{"Table", "AWS::DynamoDB::Table", "DELETE_SKIPPED", ""},
		event{"Logs", "AWS::Logs::LogGroup", "DELETE_SKIPPED", ""},
		event{"RunRole", "AWS::IAM::Role", "DELETE_FAILED", "not authorized to perform: iam:DeleteRole"})
	a.enter("ROLLBACK_FAILED", "")
	a.fails("", "choose another STACK", "The rollback stopped, at RunRole", "tarry-Table. A new stack makes its own", "tarry-Logs. A new stack needs its name")
	a.denied = "DescribeStackEvents"
	a.fails("", "cannot be read", "delete-stack")
	a.denied = "DescribeStacks"
	a.fails("", "read stack tarry", "not authorized")
}
