package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/tool"
)

// ToolFunc carries out one call, on a goroutine of its own.
type ToolFunc func(context.Context) (tool.Result, error)

// Typed decodes a call's arguments, which have passed its schema.
func Typed[Args any](a *kernel.ToolRun, run func(context.Context, *kernel.ToolRun, Args) (string, error)) ToolFunc {
	return func(ctx context.Context) (r tool.Result, err error) {
		var args Args
		if err = json.Unmarshal(a.Call.Input, &args); err == nil {
			r.Content, err = run(ctx, a, args)
		}
		return r, err
	}
}

// BuiltinTool returns the code of a service's built-in tool, and nil for any other.
func (sv *Services) BuiltinTool(req Request, a *kernel.ToolRun) ToolFunc {
	s := scoped{sv, req}
	var run ToolFunc
	switch a.Tool.Name {
	case builtin.MemoryRead.Name, builtin.MemoryWrite.Name, builtin.MemoryForget.Name:
		run = Typed(a, s.memoryTool)
	case builtin.WorkspaceList.Name, builtin.WorkspaceRead.Name, builtin.WorkspaceWrite.Name, builtin.WorkspaceDelete.Name:
		run = Typed(a, s.workspaceTool)
	case builtin.Schedule.Name, builtin.ScheduleList.Name:
		run = Typed(a, s.scheduleTool)
	case builtin.Notify.Name:
		run = Typed(a, func(ctx context.Context, _ *kernel.ToolRun, args builtin.NotifyArgs) (string, error) {
			return "The notification is on its way.", s.notify(ctx, notifyArgs{Title: args.Title, Body: args.Body})
		})
	default:
		return nil
	}
	return func(ctx context.Context) (tool.Result, error) {
		result, err := run(ctx)
		if err = s.explain(ctx, err); errors.Is(err, ErrStore) && !a.Tool.ReadOnly {
			// The write may have landed, so it is repeated under the same key.
			err = fmt.Errorf("the store could not be reached: %w", tool.ErrOutcomeUnknown)
		}
		return result, err
	}
}

func (s scoped) memoryTool(ctx context.Context, a *kernel.ToolRun, args builtin.MemoryArgs) (string, error) {
	switch a.Tool.Name {
	case builtin.MemoryWrite.Name:
		_, err := s.remember(ctx, args.Scope, args.Fact)
		return "Remembered.", err
	case builtin.MemoryForget.Name:
		left, err := s.forget(ctx, args.Scope, args.Fact)
		return fmt.Sprintf("No fact with exactly those words is in that scope now. It holds %d others.", len(left.Facts)), err
	}
	m, err := s.readMemory(ctx, args.Scope)
	return cmp.Or(bullets(m.Facts), "You remember nothing in that scope."), err
}

func (s scoped) workspaceTool(ctx context.Context, a *kernel.ToolRun, args builtin.WorkspaceArgs) (string, error) {
	var f fileResult
	var err error
	switch a.Tool.Name {
	case builtin.WorkspaceList.Name:
		return asJSON(s.listFiles(ctx, args.Prefix, args.Cursor))
	case builtin.WorkspaceWrite.Name:
		f, err = s.writeFile(ctx, args.Path, []byte(args.Content), args.Generation)
	case builtin.WorkspaceDelete.Name:
		f, err = s.deleteFile(ctx, args.Path, args.Generation)
	default:
		f, err = s.readFile(ctx, args.Path)
	}
	heading := fmt.Sprintf("[%d bytes, generation %s]\n", f.Size, f.Version)
	switch {
	case err != nil:
		return "", err
	case f.Status != fileOK:
		return "", check.Invalid(f.Status, "%s", f.Reason)
	case a.Tool.Name == builtin.WorkspaceDelete.Name:
		return "Deleted.", nil
	case a.Tool.Name == builtin.WorkspaceWrite.Name:
		return fmt.Sprintf("Written, as generation %s.", f.Version), nil
	case !utf8.Valid(f.Bytes):
		return heading + "[The file is not text.]", nil
	}
	page, err := builtin.Page(string(f.Bytes), int(args.Offset), a.Limit-len(heading), builtin.Again)
	if err != nil {
		return "", check.Invalid("offset", "%v", err)
	}
	return heading + page, nil
}

func (s scoped) scheduleTool(ctx context.Context, a *kernel.ToolRun, args builtin.ScheduleArgs) (string, error) {
	if a.Tool.Name == builtin.Schedule.Name {
		return asJSON(s.changeSchedule(ctx, "", args))
	}
	rows, err := s.DB.Schedules(ctx, s.req.Session)
	lines := []string{fmt.Sprintf("It is %s. Schedules: %d.", time.Now().UTC().Format(time.RFC3339), len(rows))}
	for _, row := range rows {
		line, _ := asJSON(summarise(row), nil) // a summary always encodes
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n"), err
}

func asJSON[T any](value T, err error) (string, error) {
	if err != nil {
		return "", err
	}
	data, err := codec.Marshal(value)
	return string(data), err
}
