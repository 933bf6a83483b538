//go:build linux

package ibv

import (
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// restTime is how long a completion queue that nobody waits on goes unwatched.
const restTime = 50 * time.Millisecond

// Arm polls after it has armed, since arming covers only later completions.
func (c *completionQueue) Arm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.poller == nil {
		return
	}
	solicitedOnly := c.device.traits.armsForSolicited() && c.owner.Awaited() == nd.NotifySolicited && c.holders.Load() == 0
	err := c.poller.Arm(solicitedOnly)
	if err != nil && solicitedOnly { // not every library can, and waking early is allowed
		err = c.poller.Arm(false)
	}
	if err != nil {
		c.fail(c.device.cannot("arm a completion queue", err))
	}
	c.deliverLocked()
}

// watch delivers completions that nobody polls for.
//
// While something is awaited, it arms the queue again after each event.
// Otherwise it is there for failures, which most devices report only as
// completions. It then rests after each event, and for as long as the program
// polls: a busy program takes no interrupts, and an idle one no timers.
func (c *completionQueue) watch() {
	var pins runtime.Pinner
	defer pins.Unpin()
	taker := c.cq.NewEventTaker(&pins)
	takeEvent := func(uintptr) bool { return taker.Take() }
	for resting := true; ; {
		var deadline time.Time
		if resting {
			deadline = time.Now().Add(restTime)
		}
		err := c.events.file.SetReadDeadline(deadline)
		if err == nil && !c.nudged.Swap(false) {
			err = c.events.wait(takeEvent)
		}
		switch {
		case err == nil:
			c.deliver()
			resting = !c.isAwaited()
		case errors.Is(err, os.ErrDeadlineExceeded):
			resting = c.polled.Swap(false) && !c.isAwaited()
		default:
			return
		}
		if !resting {
			c.Arm()
		}
	}
}

func (c *completionQueue) isAwaited() bool {
	return c.owner.Awaited() != nd.NotifyErrors || c.holders.Load() > 0
}

// nudge has the watcher arm and poll, for a caller that holds a queue pair's lock.
func (c *completionQueue) nudge() {
	c.nudged.Store(true)
	_ = c.events.file.SetReadDeadline(time.Unix(0, 1)) // fails only after Close
}
