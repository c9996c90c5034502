package e2e_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
)

var resultMiB = flag.Int("result-mib", 8, "the size of each result in the test of peak memory")

// functionMiB is the memory of the run function.
const functionMiB = 512

// manyCalls is an agent that makes 32 calls of the tool big in one step.
var manyCalls = "model: {provider: scripted, script: [{steps: [{calls: [" + strings.Repeat("{tool: big},", 32) + "]}, {say: done}]}]}\npolicy: {default: allow}\n"

// memoryMiB reads one figure of a process's memory, which is 0 if it has ended.
func memoryMiB(pid any, field string) (size int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%v/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &size)
	return size >> 10
}

// peakMiB runs a turn, and returns the most that the process and its isolates held.
func (w *world) peakMiB() int {
	w.Helper()
	turn, isolates := w.send("s", "go"), 0
	for ; !turn.Ended(); turn = w.refresh(turn) {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", w.pid)) // the pattern is valid
		sum := 0
		for _, list := range lists {
			children, _ := os.ReadFile(list) // a thread may have ended
			for child := range strings.FieldsSeq(string(children)) {
				sum += memoryMiB(child, "RssAnon") // they share the program's text
			}
		}
		isolates = max(isolates, sum)
		time.Sleep(20 * time.Millisecond)
	}
	equal(w, "the answer", turn.Output, "done")
	return memoryMiB(w.pid, "VmHWM") + isolates
}

// withTime gives a story longer than the usual.
func withTime(d time.Duration) option {
	return func(w *world) {
		var cancel context.CancelFunc
		w.ctx, cancel = context.WithTimeout(w.Context(), d)
		w.Cleanup(cancel)
	}
}

func (w *world) fits(what string, peak int) {
	w.Helper()
	if w.Logf("%s: %d MiB at the peak", what, peak); peak >= functionMiB {
		w.Errorf("that is over %d MiB", functionMiB)
	}
}

func TestThirtyTwoLargeResultsFitInTheFunctionAndAreKept(t *testing.T) {
	noise := make([]byte, *resultMiB<<20/4*3)
	rand.Read(noise)
	body := base64.StdEncoding.EncodeToString(noise)
	scenario(t, func(w *world) {
		w.push(manyCalls + "tools: [{name: big, http: {url: '$TOOLS/big?key=something-to-redact'}}]")
		w.tools.reply("big", body)
		w.fits("running", w.peakMiB())

		w.restart()
		kept := 0
		for path := "/v1/sessions/s/messages"; path != ""; {
			resp, err := http.Get(w.url + path)
			w.ok(err)
			var page engine.List[engine.Message]
			w.ok(json.NewDecoder(resp.Body).Decode(&page))
			w.ok(resp.Body.Close())
			for _, m := range page.Data {
				if m.Content == body {
					kept++
				}
			}
			if path = ""; page.Next != nil {
				path = "/v1/sessions/s/messages?after=" + *page.Next
			}
		}
		equal(w, "whole results", kept, 32)
		equal(w, "their events", len(w.events("s", "call.completed")), 32)
		w.fits("reading", memoryMiB(w.pid, "VmHWM"))
	}, asProcess, withTime(5*time.Minute))
}

func TestThirtyTwoLargePackageCallsFitInTheFunction(t *testing.T) {
	scenario(t, func(w *world) {
		_, err := w.api.Push(w.ctx, agentName, agent.Files{
			"agent.yaml": []byte(manyCalls + "connections: {slow: {url: " + w.tools.url + "}}\npackages: {big: {grants: ['connection:slow']}}"),
			"packages/big/package.js": []byte(`export const tools = [{name: "big", description: "Big", inputSchema: {type: "object"}, idempotent: false}];
export async function execute(tool, input, ctx) {
  const held = new Uint8Array(30e6).fill(1);
  await (await ctx.connection("slow")).fetch("/slow");
  return held.length;
}`),
		})
		w.ok(err)
		w.tools.handle("slow", func(http.ResponseWriter, *http.Request) { time.Sleep(300 * time.Millisecond) })
		w.fits("running", w.peakMiB())
		equal(w, "results", w.said("s", "tool"), slices.Repeat([]string{"30000000"}, 32))
	}, asProcess, func(w *world) { w.env = []string{fmt.Sprint("AWS_LAMBDA_FUNCTION_MEMORY_SIZE=", functionMiB)} })
}
