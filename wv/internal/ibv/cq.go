//go:build linux

package ibv

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

type completionQueue struct {
	device *device
	owner  wv.CompletionQueueOwner
	life   lifetime
	cq     *verbs.CQ
	vector int
	pins   runtime.Pinner // the poller

	// mu is held from a poll until its completions are delivered, which keeps
	// them in order. It comes before a queue pair's lock.
	mu     sync.Mutex
	poller *verbs.Poller // nil once closed
	routes map[uint32]*channel
	recent *channel // the last route taken

	room   room
	broken atomic.Bool

	events  *watcher
	polled  atomic.Bool  // the program has polled since the watcher last looked
	nudged  atomic.Bool  // the watcher has to look again
	holders atomic.Int32 // queue pairs whose held requests wait for a completion
}

func (d *device) CreateCompletionQueue(depth int, affinity nd.Affinity, owner wv.CompletionQueueOwner) (wv.CompletionQueue, error) {
	c := &completionQueue{device: d, owner: owner, vector: d.chooseVector(affinity), routes: map[uint32]*channel{}}
	c.room.free.Store(hiddenRoom)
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
	d.subscribers.add(verbs.HandleOf(c.cq), c)
	c.events.start(c.watch)
	return c, nil
}

func (c *completionQueue) Poll() bool {
	if !c.polled.Load() {
		c.polled.Store(true)
	}
	return c.deliver()
}

// PollNext needs only one step, because the device has moved the data already.
func (c *completionQueue) PollNext(int) (wv.QueuePairOwner, int, bool) { return nil, 0, c.Poll() }

// deliver empties the queue.
func (c *completionQueue) deliver() bool {
	c.mu.Lock()
	moved := c.deliverLocked()
	c.mu.Unlock()
	return moved
}

func (c *completionQueue) deliverLocked() (moved bool) {
	if c.poller == nil {
		return false
	}
	// Once round the queue is enough. Others may be filling it as fast.
	for left := c.cq.Capacity; left > 0; left -= verbs.PollBatch {
		completions, ok := c.poller.Poll()
		if !ok {
			c.fail(fault.New(nd.InternalError, "%s cannot poll the completion queue", c.device.name))
		}
		for rest := completions; len(rest) > 0; {
			rest, moved = c.route(rest), true
		}
		if len(completions) < verbs.PollBatch {
			break
		}
	}
	if c.holders.Load() > 0 {
		c.room.feed()
	}
	return moved
}

// route delivers the first completions, those of one queue pair, and returns the rest.
func (c *completionQueue) route(completions []verbs.Completion) []verbs.Completion {
	number, n := completions[0].QPNumber, 1
	for n < len(completions) && completions[n].QPNumber == number {
		n++
	}
	if c.recent == nil || c.recent.number != number {
		c.recent = c.routes[number]
	}
	if c.recent != nil {
		c.recent.pair.complete(c.recent, completions[:n])
	}
	return completions[n:]
}

// attach routes a new channel's completions.
func (c *completionQueue) attach(ch *channel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routes[ch.number] != nil {
		// The number's last user is destroyed but not yet detached.
		c.deliverLocked()
	}
	c.routes[ch.number], c.recent = ch, nil
}

// detach follows a channel's destruction. Some drivers leave its completions in
// the queue, where they must not meet the next channel with that number.
func (c *completionQueue) detach(ch *channel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routes[ch.number] == ch {
		c.deliverLocked()
		delete(c.routes, ch.number)
		c.recent = nil
	}
}

// Resize never shrinks the device's queue: the owner enforces the depth.
func (c *completionQueue) Resize(depth int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if depth+hiddenRoom <= int(c.cq.Capacity) {
		return nil
	}
	if err := c.cq.Resize(depth + hiddenRoom); err != nil {
		return c.device.cannot(fmt.Sprintf("resize a completion queue to a depth of %d", depth), err)
	}
	return nil
}

func (c *completionQueue) notice(event verbs.EventType) {
	if event == verbs.EventCQError {
		c.fail(fault.New(nd.BufferOverflow,
			"the completion queue overran in %s; make it as deep as all the queues that report to it", c.device.name))
	}
}

func (c *completionQueue) fail(cause error) {
	if !c.broken.Swap(true) {
		c.device.work.Go(func() { c.owner.Failed(cause) })
	}
}

func (c *completionQueue) Close() error {
	c.mu.Lock()
	c.poller = nil
	c.mu.Unlock()
	c.events.stop()
	return c.life.close()
}
