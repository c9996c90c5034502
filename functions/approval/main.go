// Command approval is the function that takes decisions from the approvals queue.
package main

import "github.com/tarry-run/tarry/functions/internal/wiring"

func main() {
	wiring.Start(func(env *wiring.Env) any {
		env.Queues.Approvals = env.Queue("TARRY_APPROVALS_QUEUE")
		env.Queues.ApprovalsDead = env.Queue("TARRY_APPROVALS_DEAD_QUEUE")
		return env.Handlers().Approval
	})
}
