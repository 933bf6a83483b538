// Package soft is the engine of the software providers. A provider adds only a [Link],
// which moves the bytes. The link works on the four [Parts] of its queue pair, which
// check memory and move the cursors of the work queues.
//
// # Passes
//
// All work on a queue pair happens in passes, under its lock. A pass never blocks,
// and moves a bounded amount. Whoever is at hand runs it:
//
//   - A post transmits at once, unless the link holds it back for a later one.
//   - A polled queue pair is listed in its completion queues. Their pollers run its
//     passes and take its results, with no hand-off and no wake-up.
//   - Any other sleeps on its descriptor, and a goroutine runs its passes.
//
// A queue pair comes to be polled when it has traffic while a program spins on one
// of its completion queues. That ends when somebody goes to sleep on either, or when
// the device's watchdog finds that the polling has stopped or the traffic has. So
// a poll costs nothing for idle connections, and an idle process does not run.
//
// # Memory
//
// A pass checks the key of all memory that it touches, and holds nothing but the
// queue pair's lock. Deregistering kills the key. It then takes the lock of each queue
// pair that has used any key since the last time, and so waits for a pass that is under way.
//
// A queue pair's lock comes before every other lock here but keyTable.awaiting,
// counters.mu and watchdog.looking.
package soft
