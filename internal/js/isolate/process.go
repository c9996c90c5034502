package isolate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// readyTimeout bounds the wait for a VM, which is no part of a package's deadline.
	readyTimeout = 10 * time.Second
	stderrBytes  = 1024
)

// A process is the parent's end of a child.
type process struct {
	cmd    *exec.Cmd
	out    *bufio.Reader
	stderr head
	uses   int

	writing sync.Mutex
	in      io.Writer
}

func startProcess() (*process, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	p := &process{}
	p.cmd = &exec.Cmd{
		Path: path, Args: []string{os.Args[0], marker}, Env: []string{}, Dir: "/", Stderr: &p.stderr,
		// Ctrl-C is for the parent, which may want to finish its calls first.
		// Lambda has no terminal, and its sandbox refuses some process attributes.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: os.Getenv("LAMBDA_TASK_ROOT") == ""},
	}
	if p.in, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.out = bufio.NewReader(out)
	return p, p.cmd.Start()
}

// begin waits for the VM and hands it an invocation. After an error, none of
// the package has run.
func (p *process) begin(ctx context.Context, frames []frame) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, p.kill)()
	f, err := readFrame(p.out)
	if err != nil {
		return err
	}
	if f.kind != kindReady {
		return errors.New("the isolate wrote something else before it was ready")
	}
	p.uses++
	return p.send(frames...)
}

func (p *process) send(frames ...frame) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	return writeFrames(p.in, frames...)
}

// kill unblocks every read and write. Any goroutine may call it.
func (p *process) kill() { _ = p.cmd.Process.Kill() }

// stop kills the process and reaps it. Only its owner may call it.
func (p *process) stop() {
	p.kill()
	_ = p.cmd.Wait()
}

// death explains, after stop, why the process had ended of its own accord.
func (p *process) death() error {
	said := string(p.stderr)
	for _, sign := range []string{"out of memory", "cannot allocate memory", "stack exceeds", "pthread_create failed"} {
		if strings.Contains(said, sign) {
			return errors.New("stopped: out of memory")
		}
	}
	line, _, _ := strings.Cut(said, "\n")
	return fmt.Errorf("stopped: the isolate died (%s) %.200q", p.cmd.ProcessState, line)
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(b []byte) (int, error) {
	*h = append(*h, b[:min(len(b), stderrBytes-len(*h))]...)
	return len(b), nil
}
