package sam_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/server/handler"
)

func TestTheBuiltFunctionsUnderTheEmulator(t *testing.T) {
	build := os.Getenv("TARRY_TEST_SAM_BUILD")
	if build == "" {
		t.Skip("needs the SAM CLI and the runtime interface emulator: run tests/sam/run")
	}
	name, tpl := awstest.New(t).Name, readTemplate(t)
	t.Setenv("TARRY_TABLE", "")
	t.Setenv("TARRY_BUCKET", "")
	s := open(t, stack.Config{AWS: true, Prefix: name})

	tpl.Resources["ApiFunction"].Properties.Environment.Variables["TARRY_CORS_ORIGINS"] = "http://localhost:3000" // a parameter

	addresses := map[string]string{}
	for resource, r := range tpl.Resources {
		if function, ok := strings.CutPrefix(r.Properties.CodeURI, "functions/"); ok {
			variables := tpl.variables(resource, name, os.Getenv("AWS_ENDPOINT_URL"))
			addresses[function] = emulate(t, filepath.Join(build, resource, "bootstrap"), variables)
		}
	}
	invoke := func(t *testing.T, function string, event []byte) []byte {
		url := "http://" + addresses[function] + "/2015-03-31/functions/function/invocations"
		response, err := http.Post(url, "application/json", bytes.NewReader(event))
		check(t, err)
		defer response.Body.Close()
		payload, err := io.ReadAll(response.Body)
		check(t, err)
		if function == "api" && bytes.Contains(event, []byte(`"httpMethod"`)) {
			return prelude(t, bufio.NewReader(bytes.NewReader(payload)))
		}
		return payload
	}

	// The sample wake names no session, so run gets a real one too.
	t.Run("a real wake", func(t *testing.T) {
		ref := engine.Ref{Session: "woken"}
		turn, err := s.Engine.Send(t.Context(), caller, ref, engine.TurnRequest{Input: []byte(`"Hello"`), SessionFields: engine.SessionFields{Agent: "support"}})
		check(t, err)
		wake, err := json.Marshal(handler.SQSEvent(take(t, s.Queues.Runs)))
		check(t, err)
		response := invoke(t, "run", wake)
		if turn, err = s.Engine.Turn(t.Context(), caller, ref, turn.ID, 0); turn.Status != "completed" || turn.Output == "" {
			t.Errorf("run answered %s and left %+v, %v", response, turn, err)
		}
	})
	t.Run("a live stream", func(t *testing.T) {
		streamLive(t, s, filepath.Join(build, "ApiFunction", "bootstrap"), tpl.variables("ApiFunction", name, os.Getenv("AWS_ENDPOINT_URL")))
	})
	replay(t, s, invoke)
}

// emulate serves a function until the test ends, and returns its address.
func emulate(t *testing.T, bootstrap string, variables map[string]string) string {
	t.Helper()
	address, runtimeAddress := freeAddresses(t)
	cmd := exec.CommandContext(t.Context(), os.Getenv("TARRY_TEST_EMULATOR"),
		"--runtime-interface-emulator-address", address, "--runtime-api-address", runtimeAddress, bootstrap)
	cmd.Env = os.Environ()
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	cmd.WaitDelay = 10 * time.Second // the function ends by itself when its emulator has gone
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // reports that it was killed
		if t.Failed() {
			t.Logf("%s:\n%s", bootstrap, &log)
		}
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			check(t, conn.Close())
			return address
		}
		if time.Now().After(deadline) {
			t.Fatalf("the emulator did not start: %v", err)
		}
	}
}

func freeAddresses(t *testing.T) (first, second string) {
	t.Helper()
	a, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer a.Close()
	b, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer b.Close()
	return a.Addr().String(), b.Addr().String()
}
