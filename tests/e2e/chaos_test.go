package e2e_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/tarry-run/tarry/dynamo"
	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/queue/sqsqueue"
)

// Three real processes share a deployment. They are killed and paused, and reach
// AWS through a proxy that throttles requests and drops replies. Every turn and
// decision is sent twice.
func TestChaos(t *testing.T) {
	t.Parallel()
	rounds, sessions := 1, 8
	if *long {
		rounds, sessions = 10, 50 // a table each, since moto slows as one grows
	}
	for round := range uint64(rounds) {
		t.Run(fmt.Sprint(round), func(t *testing.T) { chaosRound(t, round, sessions) })
	}
}

func chaosRound(t *testing.T, seed uint64, sessions int) {
	const atOnce = 12
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	cloud := awstest.New(t)
	cloud.Config.Credentials = credentials.NewStaticCredentialsProvider(account(cloud.Name), "test", "")
	w := &world{T: t, ctx: ctx, tools: newToolServer(t)}
	table := dynamo.New(cloud.Config, cloud.Name, cloud.Name)
	w.ok(table.Create(ctx))
	queues, err := sqsqueue.Open(ctx, cloud.Config, "tarry", true)
	w.ok(err)
	reader := engine.New(engine.Config{Store: table, Queues: queues})
	_, err = reader.Push(ctx, agentName, agent.Files{"agent.yaml": []byte(strings.ReplaceAll(treeAgent(), "$TOOLS", w.tools.url))})
	w.ok(err)
	w.tools.handle("pay", func(reply http.ResponseWriter, _ *http.Request) {
		time.Sleep(200 * time.Millisecond) // long enough to be killed in
		_, _ = io.WriteString(reply, "paid")
	})
	c := startChaos(w, cloud.Name, seed)

	sent := 0
	send := func() {
		if sent < sessions {
			input := fmt.Sprint([]string{"pay ", "down pay "}[sent%2], sent)
			for range 2 {
				w.enqueue(queues.Turns, fmt.Sprint(sent), encode(map[string]string{"session_id": fmt.Sprint(sent), "id": "m", "agent": agentName, "input": input}))
			}
			sent++
		}
	}
	for range atOnce {
		send()
	}
	answers, approved := map[string]string{}, map[string]bool{}
	for len(answers) < sessions {
		d := w.receive(queues.Notifications)
		w.ok(queues.Notifications.Delete(ctx, d.Receipt))
		switch n := decode[engine.Notification](w, d.Body); n.Type {
		case "approval.requested":
			approved[n.Approval.ID] = true
			for range 2 {
				w.enqueue(queues.Approvals, "", encode(map[string]string{"approval_id": n.Approval.ID, "decision": "approve"}))
			}
		case "turn.completed", "turn.failed":
			if _, repeat := answers[n.SessionID]; !repeat {
				send()
			}
			answers[n.SessionID] = n.Turn.Output
			if n.Turn.Error != nil {
				answers[n.SessionID] = n.Turn.Error.Message
			}
		case "turn.cancelled", "turn.rejected":
			t.Fatalf("a turn did not complete: %s", d.Body)
		}
	}
	c.stop()

	payments, unknown, crashed := map[string]int{}, 0, 0
	for _, call := range w.tools.calls("pay") {
		payments[call.body]++
		equal(w, "a payment had its approval", approved[call.header.Get("Tarry-Approval")], true)
	}
	operator := engine.Caller{Tenant: "default", Admin: true}
	for i := range sessions {
		answer, paid := answers[fmt.Sprint(i)], payments[amount(i)]
		switch {
		case paid == 1 && answer == "paid":
		case paid <= 1 && strings.Contains(answer, "Outcome unknown"):
			unknown++
		case paid <= 1 && strings.Contains(answer, "was started 5 times"): // five kills in one step
			crashed++
		default:
			t.Errorf("session %d paid %d times, and answered %q", i, paid, answer)
		}
		turns, err := reader.Turns(ctx, operator, engine.Ref{Session: fmt.Sprint(i)}, engine.Page{})
		w.ok(err)
		equal(w, "a session's turns", len(turns.Data), 1)
	}
	if len(approved) > sessions || len(approved) < sessions-crashed || unknown+crashed == sessions {
		t.Errorf("%d approvals were asked for, and %d sessions paid", len(approved), sessions-unknown-crashed)
	}
	pending, err := reader.Approvals(ctx, operator, engine.ApprovalFilter{Status: "pending"}, engine.Page{})
	w.ok(err)
	equal(w, "approvals left", len(pending.Data), 0)
	for _, dead := range []queue.Queue{queues.TurnsDead, queues.ApprovalsDead} {
		letters, err := dead.Receive(ctx, 1, time.Second, 0)
		w.ok(err)
		if len(letters) > 0 {
			t.Errorf("a dead letter: %+v", letters[0])
		}
	}
	t.Logf("%d sessions, %d told of an unknown outcome and %d of a crashed step, through %d kills, %d pauses, %d throttles and %d dropped replies",
		sessions, unknown, crashed, c.kills.Load(), c.pauses.Load(), c.throttles.Load(), c.drops.Load())
}

type chaos struct {
	stop                            func()
	kills, pauses, throttles, drops atomic.Int64
}

func startChaos(w *world, name string, seed uint64) *chaos {
	path, err := binary()
	w.ok(err)
	c := new(chaos)
	env := append(os.Environ(), "AWS_ACCESS_KEY_ID="+account(name), "TARRY_TABLE="+name, "TARRY_BUCKET="+name)
	for _, endpoint := range []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_DYNAMODB"} {
		target, err := url.Parse(os.Getenv(endpoint))
		w.ok(err)
		proxy := httptest.NewServer(c.proxy(target))
		w.Cleanup(proxy.Close)
		env = append(env, endpoint+"="+proxy.URL)
	}
	ctx, cancel := context.WithCancel(w.ctx)
	var workers sync.WaitGroup
	c.stop = func() {
		cancel()
		workers.Wait()
	}
	w.Cleanup(c.stop)
	for worker := range uint64(3) {
		dir, random := w.TempDir(), rand.New(rand.NewPCG(seed, worker))
		workers.Go(func() {
			for ctx.Err() == nil {
				cmd := exec.Command(path, "dev", "--aws", "--addr", "127.0.0.1:0", "--lease", shortLease.String())
				cmd.Dir, cmd.Env = dir, env
				if err := c.torment(ctx, cmd, random); err != nil {
					w.Error(err)
					return
				}
			}
		})
	}
	return c
}

// torment runs a process, pauses it for longer than its lease, and kills it.
func (c *chaos) torment(ctx context.Context, cmd *exec.Cmd, random *rand.Rand) error {
	pause := func(least, most time.Duration) {
		select {
		case <-ctx.Done():
		case <-time.After(least + time.Duration(random.Int64N(int64(most-least)))):
		}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// The signals fail only for a process that a fault stopped from starting.
	pause(3*time.Second, 20*time.Second)
	if random.IntN(2) == 0 && ctx.Err() == nil {
		c.pauses.Add(1)
		_ = cmd.Process.Signal(syscall.SIGSTOP)
		pause(shortLease, 2*shortLease)
		_ = cmd.Process.Signal(syscall.SIGCONT)
		pause(time.Second, 10*time.Second)
	}
	c.kills.Add(1)
	_, _ = cmd.Process.Kill(), cmd.Wait()
	return nil
}

func (c *chaos) proxy(target *url.URL) http.HandlerFunc {
	next := httputil.NewSingleHostReverseProxy(target)
	next.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	var requests atomic.Uint64
	return func(w http.ResponseWriter, r *http.Request) {
		switch fate := rand.New(rand.NewPCG(requests.Add(1), 2)).IntN(100); {
		case fate < 3:
			c.throttles.Add(1)
			http.Error(w, `{"__type": "ThrottlingException", "message": "Rate exceeded"}`, http.StatusServiceUnavailable)
		case fate < 5:
			c.drops.Add(1)
			next.ServeHTTP(httptest.NewRecorder(), r) // it takes effect, and no one hears
			panic(http.ErrAbortHandler)
		default:
			next.ServeHTTP(w, r)
		}
	}
}
