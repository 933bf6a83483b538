package ndnet

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/core/queue"
)

// A direction is what reading and writing each have: a deadline, and a caller
// that may be blocked. The connection's lock guards it.
type direction struct {
	queue.Waiter
	deadline time.Time // on the monotonic clock; zero if there is none
	expired  bool
	timer    *time.Timer
}

// SetDeadline implements net.Conn.
func (c *conn) SetDeadline(t time.Time) error { return c.setDeadlines(t, &c.reader, &c.writer) }

// SetReadDeadline implements net.Conn.
func (c *conn) SetReadDeadline(t time.Time) error { return c.setDeadlines(t, &c.reader) }

// SetWriteDeadline implements net.Conn.
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.writer) }

func (c *conn) setDeadlines(t time.Time, directions ...*direction) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.failure("set", errClosed)
	}
	for _, d := range directions {
		c.setDeadline(d, t)
	}
	return nil
}

func (c *conn) setDeadline(d *direction, t time.Time) {
	if d.deadline, d.expired = t, false; !t.IsZero() {
		now := time.Now()
		d.deadline = now.Add(t.Sub(now))
		c.checkDeadline(d)
	} else if d.timer != nil {
		d.timer.Stop()
	}
}

// checkDeadline ends d's wait if it is time, and otherwise has the timer call again.
func (c *conn) checkDeadline(d *direction) {
	switch left := time.Until(d.deadline); {
	case d.deadline.IsZero():
	case left <= 0:
		d.expired = true
		d.Wake()
	case d.timer != nil:
		d.timer.Reset(left)
	default:
		d.timer = time.AfterFunc(left, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.checkDeadline(d)
		})
	}
}

// The first messages of a connection come from a peer that is still setting it up,
// or has to be woken. Spinning for them does not pay.
const setUpMessages = 4

// block drops the lock until something has happened in direction d.
func (c *conn) block(d *direction, outlook queue.Outlook) (hasSlept bool) {
	if c.in.messages+uint64(c.out.posted) < setUpMessages {
		outlook = queue.Later
	}
	d.Begin()
	c.mu.Unlock()
	defer c.mu.Lock()
	return c.queue.Await(&d.Waiter, outlook)
}
