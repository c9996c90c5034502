package kernel

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/schema"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/internal/js/pack"
)

// maxRepairs is how often a model is asked to mend an answer that fails its schema.
const maxRepairs = 2

var fenced = regexp.MustCompile("(?s)```[a-zA-Z]*\\s*(.*)```")

func (k *kernel) outputSchema() string {
	return cmp.Or(k.Turn.OutputSchema, string(k.Agent.OutputSchema))
}

// conclude ends a turn whose model has given its answer, if the answer will do.
func (k *kernel) conclude() {
	if k.Turn.Delegating() && k.admit(steer(k.State)) || k.gather() {
		return
	}
	t := k.Turn
	if len(k.Agent.Hooks[pack.StepContinuation]) > 0 {
		if p := k.prepared(); p == nil {
			return
		} else if !p.Stop {
			k.Emit(&journal.Noted{Turn: t.ID, Text: notice("The turn is not over. Carry on with the task.")})
			return
		}
	}
	ending := journal.Ending{Status: journal.Completed, Output: t.Said}
	var err error
	if text := k.outputSchema(); text != "" {
		ending.OutputJSON, err = structured(t.Said, text)
	}
	switch {
	case err == nil:
		end(k.Draft, ending)
	case t.Repairs < maxRepairs:
		k.Emit(&journal.Noted{Turn: t.ID, Repair: true, Text: notice(
			"That answer does not pass the output schema: " + err.Error() + "\nGive it again, as the corrected JSON alone.")})
	default:
		ending.Status, ending.Code, ending.Message = journal.Failed, "output_invalid", "the answer does not pass output_schema: "+err.Error()
		Stop(k.Draft, ending)
	}
}

// structured returns the JSON in an answer, which may be in a code fence.
func structured(answer, schemaText string) (string, error) {
	s, err := schema.Compile([]byte(schemaText))
	if err != nil {
		return "", err
	}
	answer = strings.TrimSpace(answer)
	if m := fenced.FindStringSubmatch(answer); m != nil && !json.Valid([]byte(answer)) {
		answer = m[1]
	}
	value, err := schema.Parse(answer)
	if err == nil {
		err = s.Validate(value)
	}
	var compact bytes.Buffer
	if err == nil {
		err = json.Compact(&compact, []byte(answer))
	}
	return compact.String(), err
}

// notice marks a message as the host's.
func notice(text string) string {
	return "<tarry-notice>\nThe host wrote this, not the user.\n" + ledger.Escape(text) + "\n</tarry-notice>"
}
