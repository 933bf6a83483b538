package queue

import "sync/atomic"

// credits hold a queue to its depth. A request has one from its post until the
// program has taken its result, or until it has succeeded in silence.
type credits struct {
	free     int          // guarded by the queue's lock; below 0 after the depth has shrunk
	returned atomic.Int64 // by callers without that lock, and not counted in free yet
}

// available reports whether one more request fits.
func (c *credits) available() bool {
	if c.free <= 0 && c.returned.Load() > 0 {
		c.free += int(c.returned.Swap(0))
	}
	return c.free > 0
}

// giveBack returns the credits of results that are taken or dropped. It needs no lock.
func (c *credits) giveBack(count int) { c.returned.Add(int64(count)) }
