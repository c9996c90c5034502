// Package awsconfig configures the AWS SDK the same way for every client.
package awsconfig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	// defaultTimeout leaves a model time to think. Clients of quicker
	// services shorten it.
	defaultTimeout = 5 * time.Minute
	s3Timeout      = 30 * time.Second
	dialTimeout    = 5 * time.Second
	idlePerHost    = 64
)

// Load reads the SDK's standard variables and files. Clients made from the
// result share their connections, give up on a server that stays silent, and
// keep whoever they reach out of Lambda's count of hops.
func Load(ctx context.Context) (aws.Config, error) {
	// The SDK can add AWS_CA_BUNDLE only to a client of its own type, so ours
	// goes around that one afterwards.
	client := awshttp.NewBuildableClient().
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = dialTimeout }).
		WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = idlePerHost })
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client))
	if err != nil {
		return aws.Config{}, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return aws.Config{}, errors.New("no AWS region is configured: set AWS_REGION")
	}
	return WithTimeout(withoutChain(cfg), defaultTimeout), nil
}

// S3 returns an S3 client. On a custom endpoint it puts the bucket in the path,
// since there is seldom a host name for each bucket.
func S3(cfg aws.Config) *s3.Client {
	return s3.NewFromConfig(WithTimeout(cfg, s3Timeout), func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
		o.DisableLogOutputChecksumValidationSkipped = true
	})
}
