// Package sim is a seeded simulator. It runs the real handlers on the memory
// store and queues, on a fake clock, and injects faults into every store, queue,
// model and tool operation. It then stops the faults, lets the work finish, and
// checks the promises from outside the engine. docs/testing.md says how to run it.
package sim
