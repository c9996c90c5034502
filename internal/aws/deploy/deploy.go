// Package deploy takes template.yaml to a real account: it fits the stack to the
// account's limits, and says why a deploy cannot go on, and what to do.
package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
)

// maxDeletion is how long to wait for a stack with no resources to go.
const maxDeletion = 10 * time.Minute

// Deployment is one run of "make deploy".
type Deployment struct {
	AWS      aws.Config
	Template Template
	Stack    string
	// Parameters are the words that the user has for SAM, such as "MaxRuns=500".
	Parameters []string
	// Consent asks whether to delete a stack whose first creation failed.
	Consent func(question string) bool
	// Apply creates or updates the stack, and waits for the outcome.
	Apply func(ctx context.Context, parameters []string) error
	Log   io.Writer
}

// Run deploys the stack. It changes nothing until the parameters have passed.
func (d Deployment) Run(ctx context.Context) error {
	client := cloudformation.NewFromConfig(d.AWS)
	before, err := readStack(ctx, client, d.Stack)
	if err != nil {
		return err
	}
	neverMade := before.status == types.StackStatusRollbackComplete
	if before.wayOut() != "" && !neverMade {
		return errors.New(report(ctx, client, before, before.wayOut()))
	}
	parameters, err := d.parameters(ctx, before)
	if err != nil {
		return err
	}
	if neverMade {
		if err := d.discard(ctx, client, before); err != nil {
			return err
		}
	}
	if err := d.Apply(ctx, parameters); err != nil {
		return errors.Join(err, d.diagnose(ctx, client, before))
	}
	return nil
}

// parameters returns the words for SAM, of which the last wins.
func (d Deployment) parameters(ctx context.Context, s stack) ([]string, error) {
	deployed := s.parameters
	if s.status == types.StackStatusRollbackComplete {
		deployed = nil // they go with the stack, and may be why it failed
	}
	given := Values{}
	var rest []string
	for _, word := range d.Parameters {
		name, value, ok := parseWord(word)
		switch {
		case ok:
			given[name] = value
		case strings.HasPrefix(word, "file://"):
			d.logf("Warning: what %s sets is not checked against the account's limits.", word)
		default:
			return nil, fmt.Errorf("PARAMETERS has %q: write Name=value, with no space in it", word)
		}
		if !sized(name) {
			rest = append(rest, word)
		}
	}
	if all := merged(deployed, given); given["SubnetIds"] != "" && all["SecurityGroupIds"] == "" {
		return nil, errors.New("SubnetIds needs SecurityGroupIds: Lambda refuses one without the other")
	}
	if len(deployed) == 0 {
		if err := d.Template.checkName(d.Stack); err != nil {
			return nil, err
		}
	}
	plan, err := Fit(d.Template, d.quota(ctx), deployed, given)
	if err != nil {
		return nil, err
	}
	for _, note := range plan.Notes {
		d.logf("%s", note)
	}
	return append(plan.Values.words(), rest...), nil
}

func (d Deployment) quota(ctx context.Context) Quota {
	out, err := lambda.NewFromConfig(d.AWS).GetAccountSettings(ctx, &lambda.GetAccountSettingsInput{})
	if err == nil && out.AccountLimit == nil {
		err = errors.New("the answer has no limits")
	}
	if err != nil {
		d.logf("Warning: the stack is not fitted to the account, and Lambda may throttle it. Reading the limits needs lambda:GetAccountSettings: %v", err)
		return Quota{}
	}
	total := out.AccountLimit.ConcurrentExecutions
	return Quota{Total: int(total), Unreserved: int(*cmp.Or(out.AccountLimit.UnreservedConcurrentExecutions, &total))}
}

// discard deletes a stack whose first creation was rolled back, if the user agrees.
func (d Deployment) discard(ctx context.Context, client *cloudformation.Client, s stack) error {
	d.logf("%s", report(ctx, client, s, ""))
	if !d.Consent(fmt.Sprintf("Delete the failed stack %s, and create it again?", s.name)) {
		return fmt.Errorf("stack %s is left as it is. %s", s.name, s.wayOut())
	}
	// By its id, since a stack that works may have taken the name while the user thought.
	_, err := client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &s.id})
	if err == nil {
		d.logf("Deleting stack %s.", s.name)
		err = cloudformation.NewStackDeleteCompleteWaiter(client, func(o *cloudformation.StackDeleteCompleteWaiterOptions) {
			o.MinDelay, o.MaxDelay = time.Second, 5*time.Second
			// The SDK's own rule would give up on a status that has not changed yet.
			o.Retryable = func(_ context.Context, _ *cloudformation.DescribeStacksInput, out *cloudformation.DescribeStacksOutput, err error) (bool, error) {
				if err != nil || len(out.Stacks) == 0 {
					return false, err
				}
				if out.Stacks[0].StackStatus == types.StackStatusDeleteFailed {
					s.status = types.StackStatusDeleteFailed
					return false, errors.New(report(ctx, client, s, s.wayOut()))
				}
				return out.Stacks[0].StackStatus != types.StackStatusDeleteComplete, nil
			}
		}).Wait(ctx, &cloudformation.DescribeStacksInput{StackName: &s.id}, maxDeletion)
	}
	if err != nil {
		return fmt.Errorf("delete stack %s: %w", s.name, err)
	}
	return nil
}

// diagnose says what a failed Apply did to the stack. It returns nil if that is nothing.
func (d Deployment) diagnose(ctx context.Context, client *cloudformation.Client, before stack) error {
	s, err := readStack(ctx, client, d.Stack)
	switch {
	case err != nil:
		return err
	case s.wayOut() != "":
		return errors.New(report(ctx, client, s, s.wayOut()))
	case s.status == types.StackStatusUpdateRollbackComplete && s.updated.After(before.updated):
		return errors.New(report(ctx, client, s, "It works as it did before. Mend the cause, and deploy again."))
	case s.status == types.StackStatusReviewInProgress:
		return errors.New(report(ctx, client, s, "Nothing was made. If SAM tells of a ResourceExistenceCheck: "+namesAdvice))
	}
	return nil
}

// report describes a stack in trouble, and ends with closing.
func report(ctx context.Context, client *cloudformation.Client, s stack, closing string) string {
	lines := append([]string{fmt.Sprintf("Stack %s is in %s.", s.name, s.status)}, s.history(ctx, client)...)
	return strings.TrimSpace(strings.Join(append(lines, closing), "\n"))
}

func (d Deployment) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(d.Log, format+"\n", args...)
}
