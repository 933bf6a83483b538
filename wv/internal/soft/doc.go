// Package soft is the engine of the software providers: their queues, key table
// and completions. A provider adds only a [Link], which moves the bytes.
//
// # Progress
//
// All work on a queue pair happens in passes, under its lock. A pass never
// blocks and moves a bounded amount. Whoever is at hand runs it:
//
//   - A post transmits at once.
//   - A hot queue pair is listed in its completion queues, and their pollers
//     run its passes, with no hand-off and no wake-up.
//   - A cold one sleeps on its descriptor, and a goroutine runs its passes.
//
// A queue pair turns hot when it has traffic while a program spins on one of its
// completion queues. It turns cold when somebody goes to sleep on either, or when
// the device's watchdog finds that the polling has stopped or the traffic has. So
// a poll costs nothing for idle connections, and an idle process does not run.
//
// # Memory
//
// A pass pins each region or window that it touches, and unpins them all when it
// ends. Deregistering kills the key and then waits for the pins, which is brief.
// Work that spans passes checks its keys again in each.
package soft
