package stored

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

// stage is where one story is played.
type stage struct {
	*world
	ref   engine.Ref
	agent string
	turns int
	// ctx is the life of the process, which die ends.
	ctx context.Context
	die context.CancelFunc
}

func (s *stage) push(name, yaml string) {
	files := agent.Files{"agent.yaml": []byte(yaml)}
	if strings.Contains(yaml, "packages:") {
		files["packages/p/package.js"] = []byte("// meddler plays this")
	}
	must(s.engine.Push(s.Context(), name, files))(s)
}

// request sends a turn. A session's turns are numbered from 1.
func (s *stage) request(req engine.TurnRequest, input string) {
	s.Helper()
	s.turns++
	req.ID, req.Input = strconv.Itoa(s.turns), must(json.Marshal(input))(s)
	req.SessionFields = engine.SessionFields{Agent: s.agent, User: "u1", Metadata: []byte(`{"shop":"north"}`)}
	must(s.engine.Send(s.ctx, admin, s.ref, req))(s)
}

func (s *stage) send(input string) { s.request(engine.TurnRequest{}, input) }

func (s *stage) say(input string) {
	s.send(input)
	s.serve(s.ctx)
}

// fork has a turn on main and one on a new branch, where the story goes on.
func (s *stage) fork() {
	s.say("hello")
	must(s.engine.Fork(s.ctx, admin, s.ref.Session, engine.ForkRequest{Name: "side"}))(s)
	s.ref.Branch = "side"
	s.say("hello again")
}

func (s *stage) pending() (id string) {
	filter := engine.ApprovalFilter{Status: "pending", Session: s.ref.Session}
	return must(s.engine.Approvals(s.ctx, admin, filter, everything))(s).Data[0].ID
}

func (s *stage) approve(d engine.Decision) {
	d.Decision, d.DecidedBy = "approve", "ops"
	must(s.engine.Decide(s.ctx, admin, s.pending(), d))(s)
}

// buryWake lets a wake's leases run out until it is dead-lettered.
func (s *stage) buryWake() {
	for len(must(s.queues.Runs.Receive(s.ctx, 1, time.Second, 0))(s)) > 0 {
		time.Sleep(time.Second)
	}
}

// snapshot queues a turn so long that the commit of the next takes a snapshot.
func (s *stage) snapshot() {
	s.send(strings.Repeat("padding ", 9000))
	s.send("hello")
}

// restart replaces a process that must have died.
func (s *stage) restart() {
	if s.ctx.Err() == nil {
		s.Fatalf("the worker of %s did not die", s.ref.Session)
	}
	s.ctx, s.die = context.WithCancel(s.Context())
	s.start()
}

func (s *stage) dieMidway(req engine.TurnRequest, input string) {
	s.midway = s.die
	s.request(req, input)
	s.serve(s.ctx)
	s.restart()
}

// dieAfter runs act and then the workers, up to the commit of an event.
func (s *stage) dieAfter(event string, act func()) {
	healthy := s.store
	s.store = watchedStore{healthy, func(commit []byte) {
		if strings.Contains(string(unpack(s, commit, nil)), `{"`+event+`":`) {
			s.die()
		}
	}}
	s.start()
	act()
	s.serve(s.ctx)
	s.store = healthy
	s.restart()
}

func (s *stage) sayAndDieAfter(event, input string) {
	s.dieAfter(event, func() { s.send(input) })
	s.snapshot()
}

func (s *stage) withoutNotifications(act func()) {
	healthy := s.queues.Notifications
	s.queues.Notifications = brokenQueue{}
	s.start()
	act()
	s.queues.Notifications = healthy
	s.start()
}

// watchedStore reports each commit that has landed.
type watchedStore struct {
	store.Store
	landed func(commit []byte)
}

func (s watchedStore) Append(ctx context.Context, journal string, c store.Commit) error {
	err := s.Store.Append(ctx, journal, c)
	if err == nil {
		s.landed(c.Data)
	}
	return err
}

type brokenQueue struct{ queue.Queue }

func (brokenQueue) Send(context.Context, queue.Message) error { return errors.New("the queue is down") }

// lastGasp lets a caller that dies after its commit still send the wake.
type lastGasp struct{ *inmem.Queue }

func (q lastGasp) Send(ctx context.Context, m queue.Message) error {
	return q.Queue.Send(context.WithoutCancel(ctx), m)
}
