package hardware

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// PollBatch is the most completions that one call takes from a device.
const PollBatch = 32

// A CQDriver is a device's completion queue. Calls come one at a time, and Destroy is the last.
type CQDriver interface {
	// TakeCompletions fills batch, and returns the count. That is short only if no more are left.
	TakeCompletions(batch *[PollBatch]Completion) int
	// RequestEvent asks for one call of Notified, at the next completion that fails or is
	// of the awaited type. The call may come earlier.
	RequestEvent(awaited nd.NotifyType)
	// SetSize makes room for that many completions, the hidden ones included.
	SetSize(entries int) error
	Destroy() error
}

// A CompletionQueue implements wv.CompletionQueue, except for Affinity.
type CompletionQueue struct {
	driver CQDriver
	owner  wv.CompletionQueueOwner

	// mu is held from a poll until its completions are delivered, which keeps them in
	// order. It guards the fields down to batch.
	mu     sync.Mutex
	closed bool
	size   int // the most entries that the device's queue has had
	routes map[uint64]*Route
	recent *Route // spares most completions the map
	batch  [PollBatch]Completion

	room    hiddenRoom
	broken  atomic.Bool
	polled  atomic.Bool  // the program has polled since the rest timer last fired
	demands atomic.Int32 // how many queues need completions delivered without a poll

	restTimer, armTimer *time.Timer
}

// Init takes over a device's queue of depth+hiddenEntries entries.
func (c *CompletionQueue) Init(driver CQDriver, owner wv.CompletionQueueOwner, depth, hiddenEntries int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.driver, c.owner, c.size, c.routes = driver, owner, depth+hiddenEntries, map[uint64]*Route{}
	c.room.size, c.room.free = hiddenEntries, hiddenEntries
	c.startTimers()
}

func (c *CompletionQueue) completionQueue() *CompletionQueue { return c }

// Poll implements wv.CompletionQueue.
func (c *CompletionQueue) Poll(poll *wv.Poll) (moved bool) {
	if !c.polled.Load() {
		c.polled.Store(true)
	}
	c.mu.Lock()
	moved = c.deliverLocked(poll)
	c.mu.Unlock()
	return moved
}

// Deliver is Poll for a caller other than the program. No lock is held.
func (c *CompletionQueue) Deliver() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deliverLocked(nil)
}

func (c *CompletionQueue) deliverLocked(poll *wv.Poll) (moved bool) {
	if c.closed {
		return false
	}
	for count, left := PollBatch, c.size; count == PollBatch; left -= count {
		if left < 0 { // The device fills the queue as fast as this empties it.
			c.armSoon()
			break
		}
		count = c.driver.TakeCompletions(&c.batch)
		for rest := c.batch[:count]; len(rest) > 0; {
			rest, moved = c.route(rest, poll), true
		}
	}
	if c.demands.Load() > 0 {
		c.room.resumeWaiting()
	}
	return moved
}

// Resize implements wv.CompletionQueue.
func (c *CompletionQueue) Resize(depth int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.driver.SetSize(depth + c.room.size)
	if err == nil {
		c.size = max(c.size, depth+c.room.size)
	}
	return err
}

// Fail tells the owner, once, that the queue is broken. Any lock may be held.
func (c *CompletionQueue) Fail(cause error) {
	if !c.broken.Swap(true) {
		go c.owner.Failed(cause)
	}
}

// Close implements wv.CompletionQueue.
func (c *CompletionQueue) Close() error {
	c.mu.Lock()
	c.deliverLocked(nil) // Shared Receives among the last completions go back to their queues.
	c.closed = true
	c.restTimer.Stop()
	c.mu.Unlock()
	return c.driver.Destroy()
}
