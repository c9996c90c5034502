package e2e_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/host/stack"
)

// It is no scenario, as the SDK takes Lambda's address from the environment,
// which tests that run side by side would share.
func TestALambdaToolAnswersNowOrLater(t *testing.T) {
	toolsAsLambda := func(w *world) { w.Setenv("AWS_ENDPOINT_URL_LAMBDA", w.tools.url) }
	opts := []option{toolsAsLambda, withPublicURL}
	t.Run("sqlite", func(t *testing.T) { lambdaStory(newWorld(t, stack.Config{DataDir: t.TempDir()}, opts)) })
	t.Run("localstack", func(t *testing.T) {
		lambdaStory(newWorld(t, stack.Config{AWS: true, Prefix: awstest.New(t).Name}, opts))
	})
}

func lambdaStory(w *world) {
	invocations := func(function string) string { return "2015-03-31/functions/" + function + "/invocations" }
	const refundARN = "arn:aws:lambda:us-east-1:000000000000:function:refund"
	w.push(`
model: {provider: fake}
tools:
  - {name: lookup, lambda: {function: lookup}, read_only: true}
  - {name: broken, lambda: {function: broken}, read_only: true}
  - {name: refund, lambda: {function: "` + refundARN + `"}}`)
	w.tools.reply(invocations("lookup"), `{"total":42}`)
	w.tools.reply(invocations(refundARN), `{"statusCode":202}`)
	w.tools.handle(invocations("broken"), func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("X-Amz-Function-Error", "Unhandled")
		_, _ = io.WriteString(out, `{"errorType":"KeyError","errorMessage":"'order'","stackTrace":["line 3"]}`)
	})
	w.model.play(calls(call("lookup", "{}"), call("broken", "{}")), calls(call("refund", `{"order":"17"}`)), says("done"))
	request := turnRequest("", "go")
	request.User = "Zoë"
	turn, err := w.api.Send(w.ctx, "s", request)
	w.ok(err)
	approval := w.decide(w.pending("s", 1)[0], approve)
	w.eventually("the turn to wait for its callback", func() bool {
		waits := w.refresh(turn).WaitingOn
		return len(waits) == 1 && waits[0].Kind == "callback"
	})

	event := decode[map[string]any](w, w.tools.calls(invocations(refundARN))[0].body)
	callback, _ := event["callback"].(string)
	equal(w, "the event", event, map[string]any{
		"input": map[string]any{"order": "17"}, "idempotency_key": approval.CallID, "call": approval.CallID, "tool": "refund",
		"tenant": "default", "user": "Zoë", "session": "s", "approval": approval.ID, "callback": callback,
	})
	w.callBack(callback, `{"content":"refunded"}`, http.StatusOK, "accepted")
	w.answer(turn)
	equal(w, "results", w.said("s", "tool"), []string{`{"total":42}`, "The function failed: KeyError: 'order'", "refunded"})
	equal(w, "refunds", len(w.tools.calls(invocations(refundARN))), 1)
}
