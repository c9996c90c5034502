package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Parameters of the template.
const (
	maxRuns     = "MaxRuns"
	runPollers  = "RunPollers"
	maxRequests = "MaxRequests"
	runMemory   = "RunMemory"
	// fitted records the values that Fit chose, to tell them from a person's.
	fitted = "Fitted"
)

// Lambda's rules.
const (
	leastShare      = 2    // of a mapping's MaximumConcurrency
	mostShare       = 1000 // of the same
	runsPerPoller   = 10
	leastUnreserved = 100
	usualQuota      = 1000
	// newAccountMemory is the most that a function may have in some accounts whose
	// quota is below the usual. No API tells which.
	newAccountMemory = 512
)

// share is a parameter that caps the concurrency of one queue's mapping.
type share struct {
	name string
	// weight is its part of a quota that is too small for the defaults.
	weight int
	// least is the smallest size that is fitted, if leastShare is too small to be of use.
	least int
	// optional says that the stack works with 0, and so without the queue.
	optional bool
	// strands says that nothing else would find the messages left in that queue.
	strands bool
}

// shares has every mapping of the template. Of the optional, the first gets room first.
var shares = []share{
	{name: maxRuns, weight: 8},
	{name: "TurnConcurrency", weight: 1},
	{name: "ApprovalConcurrency", weight: 1},
	{name: "AlarmConcurrency", weight: 1},
	{name: "WebhookConcurrency", weight: 1, least: 5, optional: true}, // one agent's receiver can hold 4
	{name: "MaxBatchRuns", weight: 2, optional: true, strands: true},
}

// sized reports whether Fit answers for a parameter.
func sized(name string) bool {
	return name == runPollers || name == maxRequests || slices.ContainsFunc(shares, func(s share) bool { return s.name == name })
}

// Quota is an account's Lambda concurrency in a region. The zero Quota is unknown.
type Quota struct {
	Total int
	// Unreserved is what the reservations of single functions leave.
	Unreserved int
}

// Plan is the size of a stack.
type Plan struct {
	// Values go on top of the parameters that were given.
	Values Values
	// Notes are for the person who deploys.
	Notes []string
}

// Fit sizes a stack so that Lambda has no cause to throttle it: a throttled message
// stays hidden for its queue's whole visibility.
//
// What is given now wins or is refused. What a person chose before, in deployed, stays
// even if it does not fit, so that an upgrade is never blocked. The rest gets as close
// to its default as the quota allows. For a new stack, deployed is empty.
func Fit(t Template, quota Quota, deployed, given Values) (Plan, error) {
	if err := t.check(given); err != nil {
		return Plan{}, err
	}
	if given.number(runPollers) > 0 && given[maxRuns] != "" || given[runPollers] == "0" && given.number(maxRuns) > mostShare {
		return Plan{}, fmt.Errorf("%s takes the place of %s: set only one", runPollers, maxRuns)
	}
	f := fitting{defaults: t.defaults(), quota: quota, deployed: asRuns(deployed), given: asRuns(given)}
	f.chosen = merged(f.earlierChoices(), f.given)
	if given[runPollers] == "0" && given[maxRuns] == "" && f.chosen.number(maxRuns) > mostShare {
		f.chosen[maxRuns] = strconv.Itoa(mostShare)
	}
	if err := f.checkQueues(); err != nil {
		return Plan{}, err
	}
	sizes := merged(f.defaults, f.deployed, f.chosen)
	if quota.Total > 0 {
		var err error
		if sizes, err = f.withinQuota(); err != nil {
			return Plan{}, err
		}
	}
	return f.plan(sizes), nil
}

// asRuns returns v with its pollers, if it has any, counted in MaxRuns.
func asRuns(v Values) Values {
	if pollers := v.number(runPollers); pollers > 0 {
		return merged(v, Values{maxRuns: strconv.Itoa(pollers * runsPerPoller)})
	}
	return v
}

type fitting struct {
	quota                     Quota
	defaults, deployed, given Values
	// chosen is what a person has set, now or before.
	chosen Values
	notes  []string
}

func (f *fitting) notef(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

func (f *fitting) earlierChoices() Values {
	record := strings.Split(f.deployed[fitted], ",")
	if f.deployed[fitted] == "" { // it has never been fitted, so nobody chose a default
		record = f.defaults.words()
	}
	choices := Values{}
	for name, value := range f.deployed {
		if !slices.Contains(record, name+"="+value) {
			choices[name] = value
		}
	}
	return choices
}

func (f *fitting) checkQueues() error {
	for _, s := range shares {
		if s.strands && f.given[s.name] != "" && f.given.number(s.name) == 0 && f.deployed.number(s.name) > 0 {
			return fmt.Errorf("%s=0 would strand the messages in a queue that the stack has used: the least is %d", s.name, leastShare)
		}
	}
	return nil
}

// pool returns the concurrency that the stack can draw on, its own reservation included.
func (f *fitting) pool() int { return f.quota.Unreserved + f.deployed.number(maxRequests) }

// spare returns how much of a pool the mappings must leave, for the API and the sweep.
func (f *fitting) spare(pool int) int {
	if reserved := f.chosen.number(maxRequests); reserved > 0 {
		return reserved + 1
	}
	return min(max(pool/5, 2), 100)
}

func (f *fitting) withinQuota() (Values, error) {
	reserved := f.chosen.number(maxRequests)
	if most := max(f.pool()-leastUnreserved, 0); reserved > most && reserved > f.deployed.number(maxRequests) {
		return nil, fmt.Errorf("%s=%d cannot be reserved: Lambda keeps %d unreserved, so this account can give %d. Lower it, or %s",
			maxRequests, reserved, leastUnreserved, most, f.raise(reserved+leastUnreserved))
	}
	room := f.pool() - f.spare(f.pool())
	sizes := f.divide(room, f.chosen)
	if total(sizes) <= room {
		if wanted := merged(f.defaults, f.chosen); total(sizes) < total(wanted) {
			f.notef("The stack is fitted to the account's Lambda concurrency of %d: %s. For its full size, %s, and deploy again.",
				f.pool(), describe(sizes), f.raise(f.poolFor(wanted)))
		}
		return sizes, nil
	}
	excess := fmt.Sprintf("%s come to %d, the API and the sweep need %d more, and the account has a Lambda concurrency of %d. "+
		"A throttled turn waits up to 15 minutes. Lower what you set, or %s",
		describe(sizes), total(sizes), f.spare(f.pool()), f.pool(), f.raise(f.poolFor(sizes)))
	if len(f.deployed) == 0 || f.asksForMore() {
		return nil, errors.New("the stack does not fit: " + excess)
	}
	f.notef("Warning: the stack keeps its earlier size, which does not fit: %s.", excess)
	// Starving the other queues would not make it fit.
	return merged(f.divide(room, nil), f.chosen), nil
}

func (f *fitting) asksForMore() bool {
	for name := range f.given {
		if sized(name) && f.given.number(name) > f.deployed.number(name) {
			return true
		}
	}
	return false
}

// divide shares out room among the mappings that are not fixed. The result is over
// room if the least that they can have is.
func (f *fitting) divide(room int, fixed Values) Values {
	have := map[string]int{}
	give := func(s share, n int) { have[s.name], room = have[s.name]+n, room-n }
	for _, s := range shares {
		if fixed[s.name] != "" {
			give(s, fixed.number(s.name))
		} else if !s.optional || s.strands && f.deployed.number(s.name) > 0 {
			give(s, leastShare)
		}
	}
	free := slices.DeleteFunc(slices.Clone(shares), func(s share) bool { return fixed[s.name] != "" })
	for _, s := range free {
		if least := max(s.least, leastShare); have[s.name] == 0 && room >= least {
			give(s, least)
		}
	}
	for room > 0 {
		free = slices.DeleteFunc(free, func(s share) bool { return have[s.name] == 0 || have[s.name] >= f.defaults.number(s.name) })
		if len(free) == 0 {
			break
		}
		give(slices.MinFunc(free, func(a, b share) int { return cmp.Compare(have[a.name]*b.weight, have[b.name]*a.weight) }), 1)
	}
	sizes := Values{}
	for _, s := range shares {
		sizes[s.name] = strconv.Itoa(have[s.name])
	}
	return sizes
}

// poolFor returns the least pool that sizes fit in.
func (f *fitting) poolFor(sizes Values) int {
	pool := total(sizes)
	for pool-f.spare(pool) < total(sizes) {
		pool++
	}
	return pool
}

// raise says how to get a pool of that size.
func (f *fitting) raise(pool int) string {
	// Service Quotas refuses a request for less than the usual quota.
	quota := max(pool+f.quota.Total-f.pool(), usualQuota)
	return fmt.Sprintf(`raise Lambda's quota "Concurrent executions" with `+
		"`aws service-quotas request-service-quota-increase --service-code lambda --quota-code L-B99A9384 --desired-value %d`", quota)
}

func (f *fitting) plan(sizes Values) Plan {
	values, mine := Values{runPollers: "0"}, Values{}
	for _, s := range shares {
		values[s.name] = sizes[s.name]
		if f.chosen[s.name] == "" {
			mine[s.name] = sizes[s.name]
		}
	}
	values[fitted] = cmp.Or(strings.Join(mine.words(), ","), "none")
	if f.given[maxRequests] != "" {
		values[maxRequests] = f.given[maxRequests]
	}

	// A person may want pollers below the size that needs them.
	asked := f.given.number(runPollers) > 0 || f.given[runPollers]+f.given[maxRuns] == "" && f.deployed.number(runPollers) > 0
	runs := sizes.number(maxRuns)
	values[maxRuns] = strconv.Itoa(min(runs, mostShare))
	if asked || runs > mostShare {
		values[runPollers] = strconv.Itoa(runs / runsPerPoller)
		f.notef("Up to %d sessions work at once, through provisioned pollers. Lambda bills for two of them even when idle.", runs/runsPerPoller*runsPerPoller)
	}
	if memory := f.given.number(runMemory); memory > newAccountMemory && f.quota.Total > 0 && f.quota.Total < usualQuota {
		f.notef("Warning: this account looks new, and so may refuse %s=%d. %s", runMemory, memory, memoryAdvice)
	}
	return Plan{values, f.notes}
}

func total(sizes Values) (sum int) {
	for _, s := range shares {
		sum += sizes.number(s.name)
	}
	return sum
}

func describe(sizes Values) string {
	var words []string
	for _, s := range shares {
		words = append(words, s.name+"="+sizes[s.name])
	}
	return strings.Join(words, " ")
}
