package engine_test

import (
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/agent"
)

func TestAScopeThatIsLeftOutIsNotRecalledOfferedOrUsable(t *testing.T) {
	const refusal = "unavailable: scope: bot is not among this agent's memory.scopes: user"
	serviced(t, func(w *world, ann user) {
		w.say("1", `memory_write {"scope":"bot","fact":"Shut on Sundays"} & memory_write {"scope":"user","fact":"Likes tea"}`)
		var answers []string
		w.packages = goPackage{"job": func(host capabilities, _ string) (string, error) {
			answers = append(answers, host("memory.read", `{"scope":"bot"}`), host("memory.write", `{"scope":"bot","fact":"x"}`),
				host("memory.forget", `{"scope":"bot","fact":"Shut on Sundays"}`), host("memory.read", `{"scope":"user"}`))
			return "ran", nil
		}}
		must(w.process().Push(w.Context(), "shop", agent.Files{
			"agent.yaml":            []byte(strings.Replace(servicesYAML, "allow: [", "allow: [job, ", 1) + "memory: {scopes: [user]}\npackages: {p: {grants: [memory]}}"),
			"packages/p/package.js": []byte("// fine"),
		}))(w)

		w.say("2", `job {}; memory_write {"scope":"bot","fact":"x"}`)
		w.equal(answers, []string{refusal, refusal, refusal, `{"status":"available","value":{"facts":["Likes tea"]}}`})
		w.contains(w.shown(), "# What you remember\nScope user:\n- Likes tea\n</tarry-context>")
		var offered int
		for _, spec := range w.requests[len(w.requests)-1].Tools {
			if strings.HasPrefix(spec.Name, "memory_") {
				w.contains(string(spec.InputSchema), `"enum":["user"],"description":"user: this user's alone"}`)
				offered++
			}
		}
		w.equal(offered, 3)
		w.equal(must(ann.engine.Memory(w.Context(), caller, "bot", "shop"))(w).Facts, []string{"Shut on Sundays"})
	})
}

// Other bytes would void the cached prompt of every session that has these tools.
func TestEveryScopeGivesTheReleasedTools(t *testing.T) {
	const scope = `{"type":"object","properties":{"scope":{"type":"string","enum":["bot","user","project"],` +
		`"description":"bot: shared by everyone who talks to you. user: this user's alone. project: this project's"}`
	const fact = scope + `,"fact":{"type":"string","pattern":"\\S"}},"required":["scope","fact"],"additionalProperties":false}`
	scenario(t, func(w *world) {
		for _, yaml := range []string{"", "memory: {}", "memory: {scopes: [project, user, bot, user]}"} {
			a := loadAgent(w, servicesYAML+yaml)
			for name, want := range map[string]string{
				"memory_read": scope + `},"required":["scope"],"additionalProperties":false}`, "memory_write": fact, "memory_forget": fact,
			} {
				got, _ := a.Tool(name)
				w.equal(string(got.InputSchema), want)
			}
		}
	})
}

func TestBadScopesAreRefusedAtPush(t *testing.T) {
	scenario(t, func(w *world) {
		for scopes, cause := range map[string]string{"[usr]": `did you mean "user"?`, "[]": "at least one scope", "user": "expected a list"} {
			_, err := w.process().Push(w.Context(), "shop", agent.Files{"agent.yaml": []byte(servicesYAML + "memory: {scopes: " + scopes + "}")})
			w.refused(err, "invalid_agent")
			w.contains(err.Error(), cause)
		}
	})
}
