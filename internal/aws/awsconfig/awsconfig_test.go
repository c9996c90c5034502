package awsconfig_test

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tarry-run/tarry/internal/aws/awsconfig"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isolate(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
}

func TestAMissingRegionIsNamed(t *testing.T) {
	isolate(t)
	if _, err := awsconfig.Load(t.Context()); err == nil || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("got %v, want advice to set AWS_REGION", err)
	}
}

func TestACustomEndpointWithItsOwnCertificate(t *testing.T) {
	paths := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path }))
	defer server.Close()
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	isolate(t)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_CA_BUNDLE", bundle)
	t.Setenv("AWS_ENDPOINT_URL_S3", server.URL)

	cfg, err := awsconfig.Load(t.Context())
	check(t, err)
	client := awsconfig.S3(cfg)
	_, err = client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: new("bucket"), Key: new("key")})
	check(t, err)
	if path := <-paths; path != "/bucket/key" || !client.Options().UsePathStyle {
		t.Errorf("asked for %s, want path style", path)
	}
	if awsconfig.S3(aws.Config{}).Options().UsePathStyle {
		t.Error("AWS's own endpoint got path style")
	}
}

// post sends a request to serve, and reads the response's body.
func post(t *testing.T, timeout time.Duration, serve func(*http.Request) io.Reader) (string, error) {
	t.Helper()
	cfg := aws.Config{HTTPClient: smithyhttp.ClientDoFunc(func(req *http.Request) (*http.Response, error) {
		return &http.Response{Body: io.NopCloser(serve(req))}, nil
	})}
	cfg = awsconfig.WithTimeout(awsconfig.WithTimeout(cfg, time.Nanosecond), timeout)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://127.0.0.1", strings.NewReader("request"))
	check(t, err)
	resp, err := cfg.HTTPClient.Do(req)
	check(t, err)
	data, err := io.ReadAll(resp.Body)
	return string(data), errors.Join(err, resp.Body.Close())
}

func TestTheRequestBodyHasNoWriteTo(t *testing.T) {
	echo, err := post(t, time.Hour, func(req *http.Request) io.Reader {
		if _, ok := req.Body.(io.WriterTo); ok {
			t.Error("net/http can see WriteTo")
		}
		return req.Body
	})
	if err != nil || echo != "request" {
		t.Errorf("sent %q, %v", echo, err)
	}
}

func TestAResponseMayBeSlowButNotSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got, err := post(t, 10*time.Second, func(req *http.Request) io.Reader {
			r, w := io.Pipe()
			context.AfterFunc(req.Context(), func() { w.CloseWithError(context.Cause(req.Context())) })
			go func() {
				for range 3 {
					time.Sleep(9 * time.Second)
					_, _ = io.WriteString(w, ".")
				}
			}()
			return r
		})
		if got != "..." || !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != 37*time.Second {
			t.Errorf("read %q and %v in %s, want three bytes and a timeout 10s after the last", got, err, time.Since(start))
		}
	})
}
