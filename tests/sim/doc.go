// Package sim is a seeded simulator. It runs the real handlers on the memory
// store and queues, on a fake clock, and injects faults into every store, queue,
// model and tool operation. It then stops the faults, lets the work finish, and
// checks the promises from outside the engine.
//
//	go test ./tests/sim                                   a few hundred seeds
//	go test ./tests/sim -from 1 -seeds 50000 -timeout 0   a range; give each process its own
//	go test ./tests/sim -run TestSeeds -seed 17 -v        one seed, with its whole trace
//	go test ./tests/sim -run TestBrokenGuards -guards -v  break each guard, and expect a failure
//
// A seed replays exactly for as long as the engine and the simulator stay the
// same. To cover a new feature, give it a file and add it to the workloads or
// the checks in sim_test.go.
package sim
