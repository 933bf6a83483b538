// Package spin is the SDK's one policy for waiting. A caller spins while spinning
// has lately paid ([Budget]), and gives up the processor at once while the peer
// needs it ([Yielder]). Both are safe for concurrent use. All zero values are ready.
package spin

import "time"

var epoch = time.Now()

// Now reads the monotonic clock alone, which is cheaper than time.Now.
func Now() time.Duration { return time.Since(epoch) }
