// Command turn is the function that takes messages from the turns queue.
package main

import "github.com/tarry-run/tarry/functions/internal/wiring"

func main() {
	wiring.Start(func(env *wiring.Env) any {
		env.Queues.Turns = env.Queue("TARRY_TURNS_QUEUE")
		env.Queues.TurnsDead = env.Queue("TARRY_TURNS_DEAD_QUEUE")
		return env.Handlers().Turn
	})
}
