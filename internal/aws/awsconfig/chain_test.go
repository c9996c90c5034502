package awsconfig_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/aws/awsconfig"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/queue/sqsqueue"
	"github.com/tarry-run/tarry/internal/remote/lambdatool"
)

func TestACustomersFunctionDoesNotJoinTheChain(t *testing.T) {
	const lineage = "Lineage=15:a87bd80c:15"
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole, _ := httputil.DumpRequest(r, true)
		requests <- string(whole)
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	isolate(t)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_LAMBDA_FUNCTION_NAME", "run")
	t.Setenv("_X_AMZN_TRACE_ID", "Root=1-5759e988-bd862e3fe1be46a994272793;Sampled=0;"+lineage)
	cfg, err := awsconfig.Load(t.Context())
	check(t, err)
	notify := func(cfg aws.Config) string {
		check(t, sqsqueue.New(cfg, server.URL+"/0/tarry-notifications").Send(t.Context(), queue.Message{Body: "{}"}))
		return <-requests
	}

	plain := cfg
	plain.APIOptions = nil
	if sent := notify(plain); !strings.Contains(sent, lineage) {
		t.Fatalf("the SDK forwards no count by itself, so this test shows nothing:\n%s", sent)
	}
	if sent := notify(cfg); strings.Contains(sent, lineage) {
		t.Errorf("a notification carries the count:\n%s", sent)
	}

	var refund agent.Tool
	check(t, json.Unmarshal([]byte(`{"name": "refund", "lambda": {"function": "refund"}}`), &refund))
	_, err = new(lambdatool.Client).Run(t.Context(), &refund, tool.Call{ID: "c", Input: []byte("{}")})
	check(t, err)
	if sent := <-requests; strings.Contains(sent, lineage) {
		t.Errorf("a tool's invocation carries the count:\n%s", sent)
	}
}
