// Command sweep is the function that does what has come due, once a minute.
package main

import "github.com/tarry-run/tarry/functions/internal/wiring"

func main() {
	wiring.Start(func(env *wiring.Env) any {
		env.Queues.RunsDead = env.Queue("TARRY_RUNS_DEAD_QUEUE")
		return env.Handlers().Sweep
	})
}
