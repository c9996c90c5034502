// Command run is the run function, with the benchmark's model and tool.
package main

import (
	"github.com/tarry-run/tarry/functions/runner"
	"github.com/tarry-run/tarry/tests/bench/workload"
)

func main() {
	runner.Main(new(workload.Model).Options()...)
}
