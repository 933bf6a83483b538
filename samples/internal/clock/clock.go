// Package clock reads a monotonic clock that is fine enough to time one round trip.
package clock

import "time"

// Now returns the time since some moment before the program started to measure.
func Now() time.Duration { return now() }
