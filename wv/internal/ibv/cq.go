//go:build linux

package ibv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// hiddenRoom is how much deeper a completion queue is than the program asked.
// With it, a small queue stays within 256 entries.
const hiddenRoom = 192

type completionQueue struct {
	hardware.CompletionQueue
	device *device
	life   lifetime
	cq     *verbs.CQ
	vector int
	poller *verbs.Poller
	events *watcher
	pins   runtime.Pinner // what polls and events hand to the library
}

func (d *device) CreateCompletionQueue(depth int, affinity nd.Affinity, owner wv.CompletionQueueOwner) (wv.CompletionQueue, error) {
	c := &completionQueue{device: d, vector: d.chooseVector(affinity)}
	events, err := d.context.CreateCompletionChannel()
	if err != nil {
		return nil, d.cannot("create a completion channel", err)
	}
	if c.events, err = newWatcher(events.FD); err == nil {
		c.cq, err = d.context.CreateCQ(depth+hiddenRoom, events, c.vector)
	}
	if err != nil {
		c.events.stop()
		_ = events.Destroy() // the failure to create is the one to report
		return nil, d.cannot(fmt.Sprintf("create a completion queue of depth %d", depth), err)
	}
	c.life.begin(d, func() error {
		c.pins.Unpin()
		d.subscribers.remove(verbs.HandleOf(c.cq))
		return d.freed("a completion queue", errors.Join(c.cq.Destroy(), events.Destroy()))
	})
	c.poller = c.cq.NewPoller(&c.pins)
	c.Init(c, owner, depth, hiddenRoom)
	d.subscribers.add(verbs.HandleOf(c.cq), c)
	taker := c.cq.NewEventTaker(&c.pins)
	c.events.start(func() {
		for taker.Take() {
			c.Notified()
		}
	})
	return c, nil
}

func (c *completionQueue) TakeCompletions(batch *[verbs.PollBatch]hardware.Completion) int {
	completions, ok := c.poller.Poll()
	if !ok {
		c.Fail(fault.New(nd.InternalError, "%s cannot poll the completion queue", c.device.name))
	}
	for i := range completions {
		from, to := &completions[i], &batch[i]
		to.ID, to.QueuePair, to.Status, to.VendorCode = hardware.WorkID(from.ID), uint64(from.QPNumber), uint32(from.Status), from.VendorCode
		to.Length, to.Immediate = from.Length, binary.BigEndian.Uint32(from.Immediate[:])
		to.HasImmediate = from.Opcode == verbs.ReceivedWriteWithImmediate
	}
	return len(completions)
}

func (c *completionQueue) RequestEvent(awaited nd.NotifyType) {
	solicitedOnly := awaited == nd.NotifySolicited && c.device.traits.armsForSolicited()
	err := c.poller.Arm(solicitedOnly)
	if err != nil && solicitedOnly { // not every library can, and waking early is allowed
		err = c.poller.Arm(false)
	}
	if err != nil {
		c.Fail(c.device.cannot("arm a completion queue", err))
	}
}

// SetSize never shrinks the device's queue: the owner enforces the depth.
func (c *completionQueue) SetSize(entries int) error {
	if entries <= int(c.cq.Capacity) {
		return nil
	}
	return c.device.cannot(fmt.Sprintf("resize a completion queue to a depth of %d", entries-hiddenRoom), c.cq.Resize(entries))
}

func (c *completionQueue) notice(event verbs.EventType) {
	if event == verbs.EventCQError {
		c.Fail(fault.New(nd.BufferOverflow,
			"the completion queue overran in %s; make it as deep as all the queues that report to it", c.device.name))
	}
}

func (c *completionQueue) Destroy() error {
	c.events.stop()
	return c.life.close()
}
