package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/strictjson"
	"github.com/tarry-run/tarry/internal/termtext"
)

func (a *app) invoke() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "invoke FUNCTION EVENT.json",
		Short: "Run one Lambda handler on one event, and print its response",
		Long: `Run one handler (api, turn, approval, run or sweep) on one event, and print its response.
Nothing else runs: what the handler queues waits for "tarry dev" on the same data.`,
		Example: "  tarry invoke turn events/turn.json\n  tarry invoke sweep events/sweep.json --data /tmp/tarry",
		Args:    asUsed,
	}
	l := a.local(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		data, err := readEvent(args[1])
		if err != nil {
			return err
		}
		var event json.RawMessage
		if err := strictjson.DecodeDocument(data, &event); err != nil {
			return fmt.Errorf("%s: %w", args[1], err)
		}
		if err := l.open(ctx); err != nil {
			return err
		}
		response, err := l.stack.Invoke(ctx, args[0], event)
		if err == nil {
			a.printf("%s", termtext.JSON(bytes.TrimSpace(response)))
		}
		return errors.Join(err, l.stack.Close())
	})
	return cmd
}

func readEvent(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, handler.MaxPayload+1))
	if len(data) > handler.MaxPayload {
		return nil, fmt.Errorf("%s: over the %d MiB that Lambda carries", path, handler.MaxPayload>>20)
	}
	return data, err
}
