package bedrock

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tarry-run/tarry/engine/model"
)

func TestOnlyAPassingLackOfCredentialsIsTransient(t *testing.T) {
	unreachable := &net.OpError{Op: "dial", Err: errors.New("no route to host")}
	unavailable := &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: &http.Response{StatusCode: http.StatusServiceUnavailable}}}
	for _, c := range []struct {
		service string
		cause   error
		want    model.ErrorKind
	}{
		{"STS", unreachable, model.Transient},
		{"STS", unavailable, model.Transient},
		{"STS", context.DeadlineExceeded, model.Transient},
		{"STS", &smithy.GenericAPIError{Code: "Throttling"}, model.Transient},
		{"STS", &retry.MaxAttemptsError{Err: errors.New("slow down")}, model.Transient},
		{"STS", &smithy.GenericAPIError{Code: "AccessDenied"}, model.Misconfigured},
		{"SSO", errors.New("the token has expired"), model.Misconfigured},
		{"ec2imds", unreachable, model.Misconfigured},
		{"ec2imds", unavailable, model.Transient},
	} {
		_, err := explained{aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{}, fmt.Errorf("refresh: %w", &smithy.OperationError{ServiceID: c.service, Err: c.cause})
		})}.Retrieve(t.Context())
		if got, ok := errors.AsType[*model.Error](err); !ok || got.Kind != c.want {
			t.Errorf("got %#v, want kind %d", err, c.want)
		}
	}
}
