package soft

import "time"

// A Timer runs a function of the link's before a pass, while the connection lasts.
type Timer struct {
	timer   *time.Timer
	running bool
}

// Start has f called once after delay, unless the timer is running. F must be
// the same each time. The lock is held.
func (t *Timer) Start(q *QueuePair, delay time.Duration, f func()) {
	switch {
	case t.running:
	case t.timer != nil:
		t.timer.Reset(delay)
	default:
		t.timer = time.AfterFunc(delay, func() {
			q.Serve(func() {
				t.running = false
				f()
			})
		})
	}
	t.running = true
}

// Running reports whether a call is due.
func (t *Timer) Running() bool { return t.running }

// Stop ends the timer for good.
func (t *Timer) Stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}
