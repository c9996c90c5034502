package kernel

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/tool"
)

const (
	// maxTries is how often a call that is safe to repeat goes out while it gets a status
	// that may pass, and maxSilentTries while it gets no answer, which can take its timeout.
	maxTries       = 5
	maxSilentTries = 3
	// firstRetryWait doubles with each try.
	firstRetryWait = 500 * time.Millisecond
	// maxBackoff is where the waits between tries stop growing, and the longest that a package sits out.
	maxBackoff = 10 * time.Second
	// maxRetryWait is how long one call may wait, over all of its tries.
	maxRetryWait = 24 * time.Hour
)

// Outcome says whether a call took effect.
type Outcome int

// The outcomes.
const (
	// Done means that the tool gave its own answer, which may be an error.
	Done Outcome = iota
	// NotDone means that the call was refused, or never arrived.
	NotDone
	// Unknown means that it may or may not have taken effect.
	Unknown
)

// Try is one sending of a call: a model's, a package's, or a request over a connection.
type Try struct {
	// Idempotent says that the call is safe to repeat, and ReadOnly that it changes nothing.
	Idempotent, ReadOnly bool
	// Failures counts the tries before this one that failed, the first of them Waited ago.
	Failures int
	Waited   time.Duration
	// InDoubt means that an earlier try may have taken effect.
	InDoubt bool
}

// Verdict is what came of a Try.
type Verdict struct {
	Outcome Outcome
	// Cause says why there is no result, if there is none.
	Cause string
	// Wait, if set, is how long to wait before sending the call again under the same key.
	Wait time.Duration
}

// Judge is the one place that decides a call's outcome, and whether it is sent again.
// Adapters only report facts in err: a *tool.Failure, or tool.ErrOutcomeUnknown if the call
// left and no whole answer came. Any other error is a refusal that a repeat would meet too.
// Jitter, from 0 up to 1, spreads the repeats of many calls.
func (t Try) Judge(err error, jitter float64) Verdict {
	if err == nil {
		return Verdict{}
	}
	var f tool.Failure
	if reported, ok := errors.AsType[*tool.Failure](err); ok {
		f = *reported
	}
	v := Verdict{Outcome: NotDone, Cause: strings.TrimSuffix(err.Error(), ": "+tool.ErrOutcomeUnknown.Error())}
	hidden := !f.Unsent && (errors.Is(err, tool.ErrOutcomeUnknown) || hidesOutcome(f.Status))
	// A 409 is how a server says that it is still working on the same key.
	mayPass := hidden || hidesOutcome(f.Status) || isBusy(f.Status) || f.Unsent && f.Status == 0 || t.InDoubt && f.Status == 409
	if f.RetryAfter > 0 {
		v.Cause += fmt.Sprintf(" (it asks for a wait of %s)", f.RetryAfter.Round(time.Second))
	}
	switch {
	case t.ReadOnly: // it has no effect to be in doubt about
	case hidden:
		v.Outcome = Unknown
	case t.InDoubt: // this refusal may be a gateway's, which knows nothing of that try
		v.Outcome, v.Cause = Unknown, "an earlier try got no answer, and this time: "+v.Cause
	}
	tries := maxTries
	if f.Status == 0 && f.RetryAfter == 0 {
		tries = maxSilentTries
	}
	backoff := ident.Backoff(t.Failures, firstRetryWait, maxBackoff)
	wait := max(f.RetryAfter, backoff/2+time.Duration(jitter*float64(backoff/2)))
	if t.Idempotent && mayPass && t.Failures+1 < tries && wait <= maxRetryWait-t.Waited {
		v.Wait = wait
	}
	return v
}

// Next returns the try that follows one with the verdict v.
func (t Try) Next(v Verdict) Try {
	t.Failures, t.Waited, t.InDoubt = t.Failures+1, t.Waited+v.Wait, v.Outcome == Unknown
	return t
}

// RepeatsWithin reports whether a package, which has this much time left and cannot
// give up its worker, should wait for the next try. It keeps half for that try.
func (v Verdict) RepeatsWithin(left time.Duration) bool {
	return v.Wait > 0 && v.Wait <= min(maxBackoff, left/2)
}

// hidesOutcome reports whether a proxy may send this status after it has passed the
// request on. Many send 503, and some 408, when the tool is slow or its connection breaks,
// and Retry-After does not tell those from a refusal, as some put it on every 503.
// 460, 499 and those from 520 are the inventions of load balancers and CDNs.
func hidesOutcome(status int) bool {
	return status == 408 || status == 460 || status == 499 || status >= 502 && status <= 504 || status >= 520
}

// isBusy reports whether a status turns a request away for now.
func isBusy(status int) bool { return status == 425 || status == 429 }
