package awstest

import "testing"

func TestOnlyLoopbackEndpointsPass(t *testing.T) {
	for variable, allowed := range map[string]bool{
		"AWS_ENDPOINT_URL=http://127.0.0.1:4566":         true,
		"AWS_ENDPOINT_URL=http://[::1]:4566":             true,
		"AWS_ENDPOINT_URL_SQS=http://localhost:4566":     true,
		"AWS_ENDPOINT_URL_SQS=":                          true,
		"OTHER=https://aws.invalid":                      true,
		"AWS_ENDPOINT_URL=https://aws.invalid":           false,
		"AWS_ENDPOINT_URL_S3=http://127.0.0.1.invalid":   false,
		"AWS_ENDPOINT_URL_DYNAMODB=not a URL: just text": false,
	} {
		if err := checkEndpoints([]string{variable}); (err == nil) != allowed {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}
