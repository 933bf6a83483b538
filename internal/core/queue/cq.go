package queue

import (
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// preallocated bounds the entries made in advance. Programs ask for the
// device's maximum, which can be millions, and then use few.
const preallocated = 1 << 16

var lastQueueID atomic.Uint64

// A CompletionQueue is the inside of a completion queue.
type CompletionQueue struct {
	id      uint64
	device  wv.CompletionQueue
	yielder spin.Yielder
	budget  spin.Budget

	// What a poll needs to know without the lock. Only its holder changes these.
	hasResults, hasChains cpu.Flag
	hasEnded              atomic.Bool   // has failed or is closed
	directRoom            uint64        // how many results may go straight to a poll
	awaited               atomic.Uint32 // the widest nd.NotifyType among the waiters
	cancels               atomic.Uint32 // counts the calls of Cancel

	mu            sync.Mutex     // guards the fields down to closed
	announcements []announcement // a ring, whose length is a power of two
	first, end    uint64         // the numbers of those in use
	depth         int
	limit         int // the depth, or 0 once results are dropped
	// Results are numbered as they are announced. These count how many were announced,
	// taken and covered by the last Notify, and up to the last solicited or failed one.
	announced, taken, notified, urgent uint64
	waiters
	chains  []chain
	failure error
	closed  bool

	affinity nd.Affinity
	attached attached
	ending   sync.WaitGroup // the goroutine that ends the pairs after a failure
	adapter  *device.Adapter
	closer   device.Closer
}

// NewCompletionQueue makes a completion queue.
func NewCompletionQueue(adapter *device.Adapter, depth int, affinity nd.Affinity) (*CompletionQueue, error) {
	return device.Create(adapter, device.CompletionQueue, func() (_ *CompletionQueue, err error) {
		c := &CompletionQueue{id: lastQueueID.Add(1), adapter: adapter, affinity: affinity}
		c.useDepth(depth)
		if c.device, err = adapter.Device.CreateCompletionQueue(depth, affinity, c); err != nil {
			return nil, err
		}
		c.attached.name, c.attached.free = "completion queue", c.device.Close
		return c, nil
	})
}

func (c *CompletionQueue) useDepth(depth int) {
	c.depth, c.limit = depth, depth
	c.reserve(min(depth, preallocated))
	c.publishState()
}

// Adapter returns the adapter that made c.
func (c *CompletionQueue) Adapter() *device.Adapter { return c.adapter }

// Config returns the depth, and the affinity that was asked for.
func (c *CompletionQueue) Config() (depth int, affinity nd.Affinity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.depth, c.affinity
}

// Affinity returns the processors that take the queue's interrupts.
func (c *CompletionQueue) Affinity() (affinity nd.Affinity, err error) {
	err = c.attached.ifOpen(func() error {
		affinity, err = c.device.Affinity()
		return err
	})
	return affinity, err
}

// Resize changes the depth, unless the results that are waiting would not fit.
func (c *CompletionQueue) Resize(depth int) error {
	c.device.Poll(nil) // to count the completions that the device holds
	// Poll skips a pair that another goroutine is serving. That pair's results must count
	// too, because its peer may already know that the requests have finished.
	for _, p := range c.attached.list() {
		p.awaitProvider()
	}
	return c.resize(depth)
}

func (c *CompletionQueue) resize(depth int) error {
	return c.attached.ifOpen(func() error {
		old, err := c.setDepth(depth)
		if err != nil {
			return err
		}
		if err = c.device.Resize(depth); err != nil {
			_, _ = c.setDepth(old) // fails only if more than that has arrived, which must be kept
		}
		return err
	})
}

func (c *CompletionQueue) setDepth(depth int) (old int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.unusable(); err != nil {
		return 0, err
	}
	if held := c.held(); depth < held {
		return 0, fault.New(nd.BufferOverflow, "a depth of %d cannot hold the %d results that are waiting", depth, held)
	}
	old = c.depth
	c.useDepth(depth)
	return old, nil
}

// Err returns why the queue has failed, or nil.
func (c *CompletionQueue) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

func (c *CompletionQueue) unusable() error {
	if c.closed {
		return fault.Closed("completion queue")
	}
	return c.failure
}

// Failed implements wv.CompletionQueueOwner and device.Child.
func (c *CompletionQueue) Failed(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fail(cause)
}

func (c *CompletionQueue) fail(cause error) {
	if c.unusable() != nil {
		return
	}
	c.failure = cause
	if nd.StatusOf(cause) == nd.DeviceRemoved {
		// The pairs hear of it themselves, and their results still count.
		c.ending.Go(func() { c.attached.bar(cause) })
	} else {
		c.limit = 0
		c.ending.Go(func() { c.attached.fail(cause) }) // a pair's lock may be held here
	}
	c.finishWaiters(cause)
}

// Close wakes the waiters, ends the pairs that use the queue, and drops the results.
func (c *CompletionQueue) Close() error {
	return c.closer.Do(c.adapter, c, func() error {
		c.mu.Lock()
		var dropped [32]nd.Result
		for c.held() > 0 {
			c.takeLocked(&wv.Poll{Results: dropped[:]}) // an SRQ outlives the queue, and needs its room back
		}
		c.closed, c.limit, c.announcements = true, 0, nil
		c.finishWaiters(fault.Closing("completion queue"))
		c.mu.Unlock()
		c.ending.Wait()
		return c.attached.close()
	})
}
