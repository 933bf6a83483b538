package hardware

import (
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// restTime is how long a completion queue stays unarmed after an event that nobody awaited.
//
// Such a queue is armed only because most devices report a failure as a completion. The rest
// goes on while the program polls, so a busy program takes no interrupts, and an idle one no timers.
const restTime = 50 * time.Millisecond

func (c *CompletionQueue) startTimers() {
	c.armTimer = time.AfterFunc(restTime, c.Arm)
	c.armTimer.Stop()
	c.restTimer = time.AfterFunc(restTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.polled.Swap(false) && !c.closed {
			c.restTimer.Reset(restTime)
		} else {
			c.armLocked()
		}
	})
}

// Arm implements wv.CompletionQueue.
func (c *CompletionQueue) Arm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.armLocked()
}

// armLocked polls after it has armed, since an event covers only later completions.
func (c *CompletionQueue) armLocked() {
	if !c.closed && !c.broken.Load() {
		c.driver.RequestEvent(c.awaited())
		c.deliverLocked(nil)
	}
}

// armSoon is Arm for a caller that holds a lock.
func (c *CompletionQueue) armSoon() { c.armTimer.Reset(0) }

// Notified takes the event that RequestEvent asked for. No lock is held.
func (c *CompletionQueue) Notified() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deliverLocked(nil)
	if c.awaited() != nd.NotifyErrors {
		c.armLocked()
	} else if !c.closed {
		c.restTimer.Reset(restTime)
	}
}

func (c *CompletionQueue) awaited() nd.NotifyType {
	if c.demands.Load() > 0 {
		return nd.NotifyAny
	}
	return c.owner.Awaited()
}

// addDemands changes the count of the queues that need every completion at once.
func (c *CompletionQueue) addDemands(change int) {
	if c.demands.Add(int32(change)); change > 0 {
		c.armSoon()
	}
}
