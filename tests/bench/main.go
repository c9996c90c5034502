//go:build linux

// Command bench measures Tarry and LangGraph on one workload, in one run, and
// prints the tables of docs/performance.md. It reads /proc, and so needs Linux.
//
// It starts itself again, as "bench embedded", for Tarry on SQLite.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

var (
	python   = flag.String("python", ".tools/bench/bin/python", "a Python that has LangGraph")
	only     = flag.String("only", "dynamodb,embedded,scale,fairness", "the `parts` to run")
	channels = flag.String("channels", "plain,delta", "the `kinds` of LangGraph state to run on DynamoDB")
	long     = flag.Bool("long", false, "also take Tarry on DynamoDB to turn 1,000")
)

func main() {
	flag.Parse()
	if flag.Arg(0) == "embedded" {
		serveEmbedded(context.Background(), flag.Arg(1))
		return
	}
	dir := must(os.MkdirTemp(".tools", "bench-")) // on the checkout's disk, as /tmp may be memory
	defer os.RemoveAll(dir)
	for _, part := range []struct {
		name string
		run  func(ctx context.Context, dir string)
	}{{"dynamodb", onDynamoDB}, {"embedded", onSQLite}, {"scale", atScale}, {"fairness", fairness}} {
		if slices.Contains(strings.Split(*only, ","), part.name) {
			part.run(context.Background(), dir)
		}
	}
}

// table is a Markdown table that is filled a column at a time.
type table struct {
	header []string
	rows   [][]string
}

func (t *table) column(name string) { t.header = append(t.header, name) }

func (t *table) set(row, format string, values ...any) {
	i := slices.IndexFunc(t.rows, func(r []string) bool { return r[0] == row })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, []string{row})
	}
	t.rows[i] = append(t.rows[i], fmt.Sprintf(format, values...))
}

func (t *table) print() {
	fmt.Printf("\n| %s |\n%s|\n", strings.Join(t.header, " | "), strings.Repeat("|---", len(t.header)))
	for _, row := range t.rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
