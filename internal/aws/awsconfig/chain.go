package awsconfig

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
)

// withoutChain returns cfg with clients that do not forward the trace header of
// the invocation that they run in.
//
// Lambda counts hops in that header, and drops an event after about 16 unless its
// function allows loops. Ours do, and a session passes 16 in ordinary use. A
// customer's function does not, whether it is a tool or reads the notifications
// or a dead-letter queue. The engine's own limits are what stop a runaway turn.
func withoutChain(cfg aws.Config) aws.Config {
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), func(stack *middleware.Stack) error {
		// An operation that lacks the step, such as a presigned one, forwards nothing.
		_, _ = stack.Build.Remove(new(awsmiddleware.RecursionDetection).ID())
		return nil
	})
	return cfg
}
