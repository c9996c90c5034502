package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/dynamo"
	"github.com/tarry-run/tarry/internal/aws/awsconfig"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/queue/sqsqueue"
	"github.com/tarry-run/tarry/internal/store"
)

// place is where a deployment keeps its data, for the commands that work on it
// with no server.
type place struct {
	config stack.Config
	// deployed names a CloudFormation stack.
	deployed string
	// create lets the data folder be missing.
	create bool
}

func (a *app) placeFlags(cmd *cobra.Command) *place {
	p := &place{}
	storeFlags(cmd, &p.config)
	cmd.Flags().StringVar(&p.deployed, "stack", "", "the `name` of a deployed CloudFormation stack")
	cmd.MarkFlagsMutuallyExclusive("stack", "data", "aws")
	a.jsonFlag(cmd)
	return p
}

func (p *place) store(ctx context.Context) (_ store.Store, done func() error, _ error) {
	if p.deployed != "" {
		d, err := describe(ctx, p.deployed)
		if err != nil {
			return nil, nil, err
		}
		return d.store(), func() error { return nil }, nil
	}
	s, err := p.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	return s.Store, s.Close, nil
}

func (p *place) queues(ctx context.Context) (_ queue.Set, done func() error, _ error) {
	if p.deployed != "" {
		d, err := describe(ctx, p.deployed)
		if err != nil {
			return queue.Set{}, nil, err
		}
		queues, err := sqsqueue.Open(ctx, d.config, d.name, false)
		return queues, func() error { return nil }, err
	}
	s, err := p.open(ctx)
	if err != nil {
		return queue.Set{}, nil, err
	}
	return s.Queues, s.Close, nil
}

func (p *place) open(ctx context.Context) (*stack.Stack, error) {
	if _, err := os.Stat(p.config.DataDir); err != nil && !p.config.AWS && !p.create {
		return nil, fmt.Errorf("%w; name the store with --data, --aws or --stack", err)
	}
	return stack.Open(ctx, p.config)
}

// deployment is a CloudFormation stack of Tarry's.
type deployment struct {
	config  aws.Config
	name    string
	created time.Time
	outputs map[string]string
}

func (d deployment) store() store.Store {
	return dynamo.New(d.config, d.outputs["TableName"], d.outputs["BucketName"])
}

// describe finds a stack by its name or its ARN.
func describe(ctx context.Context, name string) (d deployment, err error) {
	if d.config, err = awsconfig.Load(ctx); err != nil {
		return d, err
	}
	described, err := cloudformation.NewFromConfig(d.config).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if err != nil {
		return d, fmt.Errorf("read stack %s: %w", name, err)
	}
	d.outputs = map[string]string{}
	for _, s := range described.Stacks {
		d.name, d.created = aws.ToString(s.StackName), aws.ToTime(s.CreationTime)
		for _, output := range s.Outputs {
			d.outputs[aws.ToString(output.OutputKey)] = aws.ToString(output.OutputValue)
		}
	}
	if d.outputs["TableName"] == "" || d.outputs["BucketName"] == "" {
		return d, fmt.Errorf("stack %s lacks the outputs TableName and BucketName: it is not Tarry's, or has not finished deploying", name)
	}
	return d, nil
}
