// Package spin is the SDK's one policy for waiting. Polling saves the time of a sleep and a
// wake-up, but takes a processor that others may want. So it follows three rules:
//
//   - A wait polls only while that has lately paid. It takes turns with a few goroutines that lack
//     a processor, and sleeps if there are many ([Budget]).
//   - A loop of empty polls lets other goroutines and threads run now and then, and at once
//     if work has lately come only that way ([Yielder]).
//   - If polling leaves no processor idle, it lets Go's network poller and timers run ([Yield]).
//
// Everything is safe for concurrent use, and all zero values are ready.
package spin

import "time"

var epoch = time.Now()

// Now reads the monotonic clock alone, which is cheaper than time.Now.
func Now() time.Duration { return time.Since(epoch) }
