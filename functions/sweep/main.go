// Command sweep is the function that does what has come due, once a minute.
package main

import (
	"github.com/tarry-run/tarry/functions/internal/wiring"
	"github.com/tarry-run/tarry/internal/remote/secrets"
	"github.com/tarry-run/tarry/internal/remote/webhook"
)

func main() {
	wiring.Start(func(env *wiring.Env) any {
		env.Queues.RunsDead = env.Queue("TARRY_RUNS_DEAD_QUEUE")
		env.Webhook = webhook.New(secrets.NewManager(env.AWS, env.Text("TARRY_SECRET_PREFIX")).Get).Send
		env.CountWorkers()
		return env.Handlers().Sweep
	})
}
