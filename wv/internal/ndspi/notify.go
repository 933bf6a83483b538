//go:build windows && !386

package ndspi

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// restTime is how long a completion queue that nobody waits on goes unwatched after an event.
const restTime = 50 * time.Millisecond

func (c *completionQueue) Arm() {
	c.Poll()
	c.nudge()
}

// nudge has the watcher look again at what is awaited. Any lock may be held.
func (c *completionQueue) nudge() {
	select {
	case c.nudged <- struct{}{}:
	default:
	}
}

// watch delivers the results that nobody polls for.
//
// While nothing is awaited it keeps a Notify for solicited events pending, since
// failures count as such. It then rests after each event, so that a busy program
// takes few interrupts, and one that soon waits again pays for one Notify, not two.
func (c *completionQueue) watch(queue *object) {
	var forAny, forSolicited *overlappedCall
	defer func() {
		forAny.cancel()
		forSolicited.cancel()
	}()
	notify := func(event nd.NotifyType) *overlappedCall {
		return c.device.port.start(queue, ndabi.CQNotify, values(uintptr(event)))
	}
	rest := time.NewTimer(restTime)
	defer rest.Stop()
	for resting, status := true, nd.Success; ; {
		c.Poll()
		switch awaited := c.owner.Awaited(); {
		case status != nd.Success:
			c.fail(status)
			return
		case forAny != nil:
		case awaited == nd.NotifyAny || c.eager.Load() > 0:
			forAny = notify(nd.NotifyAny)
		case forSolicited == nil && (awaited == nd.NotifySolicited || !resting):
			forSolicited = notify(nd.NotifySolicited)
		}
		select {
		case <-forAny.done():
			status, forAny = forAny.status, nil
		case <-forSolicited.done():
			status, forSolicited = forSolicited.status, nil
		case <-rest.C:
			resting = false
			continue
		case <-c.nudged:
			continue
		case <-c.closing:
			return
		}
		if status == nd.Canceled { // as Windows does to the calls of a thread that ends
			status = nd.Success
		}
		resting = true
		rest.Reset(restTime)
	}
}

func (c *completionQueue) fail(status nd.Status) {
	c.broken.Store(true)
	if status == nd.BufferOverflow || status == nd.DataOverrun {
		c.owner.Failed(fault.New(nd.BufferOverflow, "the completion queue overran its depth; make it as deep as all the queues that report to it"))
		return
	}
	c.owner.Failed(c.device.check(status, "watch a completion queue"))
}
