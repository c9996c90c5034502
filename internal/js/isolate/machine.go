package isolate

import (
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"modernc.org/quickjs"

	"github.com/tarry-run/tarry/internal/js/pack"
)

//go:embed wrapper/*.js
var wrapperFiles embed.FS

const (
	maxTimers = 1000
	// reliefBytes lets the wrapper report an error from a heap that is full.
	reliefBytes = 16 << 20
	// firstCollection spares most invocations any search for cycles.
	firstCollection = 4 << 20
	// jobBatch is how many jobs QuickJS runs before it gives up the thread.
	jobBatch = 1 << 20
)

// compileWrapper joins the wrapper's files into one function, so that a package
// can reach none of their names. wrapper/host.d.ts describes its arguments.
func compileWrapper() ([]byte, error) {
	var members [][2]any
	for _, m := range pack.Context {
		members = append(members, [2]any{m.Path, m.IsFunction()})
	}
	contract, err := json.Marshal(map[string]any{
		"members": members, "version": pack.ContractVersion, "maxResultChars": pack.MaxResultChars,
		"maxOpenCalls": maxOpenCalls, "maxTimers": maxTimers, "maxLogLines": maxLogLines, "maxLogChars": maxLogChars,
	})
	if err != nil {
		return nil, err
	}
	var js strings.Builder
	js.WriteString(`(function (host, contract) { "use strict"; delete globalThis.host;`)
	for _, name := range []string{"text", "globals", "context", "main"} {
		source, err := wrapperFiles.ReadFile("wrapper/" + name + ".js")
		if err != nil {
			return nil, err
		}
		js.Write(source)
	}
	fmt.Fprintf(&js, "return dispatch; })(host, %s)", contract)
	vm, err := quickjs.NewVM()
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	return vm.Compile(js.String(), quickjs.EvalGlobal)
}

// A machine is a VM that serves one invocation.
type machine struct {
	vm       *quickjs.VM
	dispatch quickjs.Value
	out      io.Writer
	finished bool
}

func newMachine(wrapper []byte, out io.Writer) (*machine, error) {
	vm, err := quickjs.NewVM()
	if err != nil {
		return nil, err
	}
	m := &machine{vm: vm, out: out}
	vm.SetMemoryLimit(pack.MaxHeapBytes)
	vm.SetGCThreshold(firstCollection)
	if err := vm.RegisterHostFunc("host", m.host); err != nil {
		return nil, err
	}
	m.dispatch, err = vm.EvalBytecodeValue(wrapper)
	return m, err
}

func (m *machine) close() error {
	m.dispatch.Free()
	return m.vm.Close()
}

// run is the event loop. It returns once the wrapper has sent an outcome.
func (m *machine) run(inbox <-chan frame) error {
	file, source, _ := strings.Cut(string((<-inbox).body), "\x00")
	m.vm.SetModuleLoader(func(_ *quickjs.VM, name string) (string, error) {
		if name != file {
			return "", errors.New("a package is one file, and imports nothing")
		}
		return source, nil
	}, nil)
	for next := <-inbox; ; {
		if _, err := m.tell(next); err != nil {
			return err
		}
		if err := m.drain(); err != nil {
			return err
		}
		wait, err := m.tell(frame{kind: kindIdle})
		if err != nil || m.finished {
			return err
		}
		var timer <-chan time.Time
		if wait >= 0 {
			timer = time.After(time.Duration(wait) * time.Millisecond)
		}
		select {
		case next = <-inbox:
		case <-timer:
			next = frame{kind: kindTimer}
		}
	}
}

func (m *machine) tell(f frame) (int, error) {
	answer, err := m.dispatch.Call(quickjs.UndefinedValue, string(f.kind), int(f.id), string(f.body))
	wait, _ := answer.(int)
	return wait, err
}

func (m *machine) drain() error {
	for {
		if n, err := m.vm.ExecutePendingJobs(); n < jobBatch {
			return err
		}
	}
}

// host is all that JavaScript can ask of Go, and only the wrapper holds it.
func (m *machine) host(args []any) (any, error) {
	args = append(args, nil, nil, nil)
	op, _ := args[0].(string)
	text, _ := args[1].(string)
	number, _ := args[2].(int)
	switch op {
	case "relieve":
		m.vm.SetMemoryLimit(pack.MaxHeapBytes + reliefBytes)
		return nil, nil
	case "encode":
		return base64.StdEncoding.EncodeToString([]byte(text)), nil
	case "decode":
		return decodeText(text, number != 0)
	case string(kindCall), string(kindLog), string(kindDone), string(kindThrew), string(kindBroken):
		err := writeFrames(m.out, frame{op[0], uint32(number), []byte(text)}) //nolint:gosec // the wrapper counts from 0
		m.finished = m.finished || err == nil && op[0] != kindCall && op[0] != kindLog
		return nil, err
	}
	return nil, fmt.Errorf("unknown operation %q", op)
}

// decodeText reads UTF-8 from base64. If it is strict, bad bytes give null.
func decodeText(encoded string, strict bool) (any, error) {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || strict && !utf8.Valid(raw) {
		return nil, err
	}
	return unicode.UTF8.NewDecoder().String(string(raw))
}
