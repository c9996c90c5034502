package samlocal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Containers invokes functions with "sam local invoke".
type Containers struct {
	Template Template
	// SAM is the program, and Network the Docker network that LocalStack is on.
	SAM, Network string
	// Architecture is what the functions were built for.
	Architecture string
	Stack        string
	Log          io.Writer
}

// Invoke is an Invoker.
func (c Containers) Invoke(ctx context.Context, function string, event []byte) ([]byte, error) {
	dir, err := os.MkdirTemp("", "tarry-sam-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // it holds nothing that outlives LocalStack
	file := filepath.Join(dir, "env.json")
	overrides, _ := json.Marshal(map[string]any{"Parameters": c.Template.Overrides(c.Stack)}) // strings always encode
	if err := os.WriteFile(file, overrides, 0o600); err != nil {
		return nil, err
	}
	cmd := command(ctx, c.SAM, "local", "invoke", c.Template.Functions()[function], "--template", c.Template.file(), "--event", "-",
		"--env-vars", file, "--docker-network", c.Network, "--parameter-overrides", "Architecture="+c.Architecture)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(event), c.Log
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it removes its container
	response, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("sam local invoke: %w", err)
	}
	return response, nil
}
