package e2e_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/host/stack"
)

func TestBoto3SendsATurnAndReadsItsNotification(t *testing.T) {
	t.Parallel()
	name := awstest.New(t).Name
	python, err := exec.LookPath("../../.tools/localstack/bin/python")
	if err != nil {
		t.Skip("needs boto3: install it with `python3 localstack/install.py localstack`")
	}
	w := newWorld(t, stack.Config{AWS: true, Prefix: name}, nil)
	w.pushShop()
	producer := exec.CommandContext(w.ctx, python, "-I", "testdata/producer.py", name, refundRequest)
	// boto3 takes an empty AWS_PROFILE for a profile's name.
	producer.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return v == "AWS_PROFILE=" })
	producer.Stderr = w.Output()
	out, err := producer.Output()
	w.ok(err)

	n := decode[engine.Notification](w, string(out))
	equal(w, "what it is about", []string{n.SessionID, n.Turn.ID, encode(n.Metadata)}, []string{"order-17", "msg-1", `{"from":"boto3"}`})
	equal(w, "its output", n.Turn.Output, w.answer(*n.Turn))
	w.contains(n.Turn.Output, "42")
	equal(w, "refunds", len(w.tools.calls("refund")), 1)
}
