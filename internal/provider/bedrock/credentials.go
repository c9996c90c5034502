package bedrock

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"

	"github.com/tarry-run/tarry/engine/model"
)

// explained marks a failure to get credentials, which the SDK gives no type.
type explained struct{ aws.CredentialsProvider }

func (e explained) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := e.CredentialsProvider.Retrieve(ctx)
	if err == nil {
		return credentials, nil
	}
	failure := &model.Error{Kind: model.Misconfigured, Message: "get AWS credentials for Bedrock: " + err.Error()}
	if mayPass(err) {
		failure.Kind = model.Transient
	}
	return credentials, failure
}

// mayPass reports whether a source of credentials is worth asking again.
func mayPass(err error) bool {
	// Instance metadata is the SDK's last resort. Unless it answered, the likely
	// cause is a machine that is not on EC2 and was given no credentials.
	if op, ok := errors.AsType[*smithy.OperationError](err); ok && op.ServiceID == "ec2imds" {
		return retry.RetryableHTTPStatusCode{Codes: retry.DefaultRetryableHTTPStatusCodes}.IsErrorRetryable(err).Bool()
	}
	_, retried := errors.AsType[*retry.MaxAttemptsError](err)
	return retried || errors.Is(err, context.DeadlineExceeded) || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}
