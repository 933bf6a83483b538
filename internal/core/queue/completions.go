package queue

import (
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// preallocated bounds the entries made in advance. Programs ask for the
// device's maximum, which can be millions, and then use few.
const preallocated = 1 << 16

// An entry is a result that the program has yet to take.
type entry struct {
	context  any
	ring     *ring
	status   nd.Status
	received uint32
	kind     wv.Opcode
}

// Completions is the inside of a completion queue.
type Completions struct {
	sealed.Impl
	device    wv.CompletionQueue
	express   express.Queue // the same, if it is one
	hasChains atomic.Bool
	awaited   atomic.Uint32 // the widest nd.NotifyType among the waiters
	idle      spin.Streak

	mu      sync.Mutex
	entries []entry // its length is a power of two
	limit   uint64  // the depth, or 0 once results are dropped
	// Entries are numbered as they arrive. These count how many were pushed,
	// taken and covered by the last event, and up to the last solicited one.
	pushed, taken, triggered, solicited uint64
	filled                              atomic.Bool // pushed > taken, for a look without the lock

	waiters overlapped.List[waiter]
	chains  []chain
	depth   int
	failure error
	closed  bool

	affinity nd.Affinity
	users    users
	killing  sync.WaitGroup
	adapter  *device.Adapter
	closer   device.Closer
}

// NewCompletions makes a completion queue of h.
func NewCompletions(h *device.Adapter, depth int, affinity nd.Affinity) (*Completions, error) {
	return device.Create(h, device.CompletionQueue, func() (_ *Completions, err error) {
		c := &Completions{adapter: h, depth: depth, limit: uint64(depth), affinity: affinity}
		c.reserve(min(depth, preallocated))
		if c.device, err = h.Device.CreateCompletionQueue(depth, affinity, c); err != nil {
			return nil, err
		}
		c.express, _ = c.device.(express.Queue)
		c.users.name, c.users.free = "completion queue", c.device.Close
		return c, nil
	})
}

// Adapter returns the adapter that made c.
func (c *Completions) Adapter() *device.Adapter { return c.adapter }

// Config returns the depth, and the affinity that was asked for.
func (c *Completions) Config() (depth int, affinity nd.Affinity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.depth, c.affinity
}

// Affinity returns the processors that take the queue's interrupts.
func (c *Completions) Affinity() (affinity nd.Affinity, err error) {
	err = c.users.ifOpen(func() error {
		affinity, err = c.device.Affinity()
		return err
	})
	return affinity, err
}

// Resize changes the depth, unless the results that are waiting would not fit.
func (c *Completions) Resize(depth int) error {
	c.device.Poll() // to count the completions that the device holds
	return c.users.ifOpen(func() error {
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

func (c *Completions) setDepth(depth int) (old int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.unusable(); err != nil {
		return 0, err
	}
	if held := int(c.pushed - c.taken); depth < held {
		return 0, fault.New(nd.BufferOverflow, "a depth of %d cannot hold the %d results that are waiting", depth, held)
	}
	old, c.depth, c.limit = c.depth, depth, uint64(depth)
	c.reserve(min(depth, preallocated))
	return old, nil
}

// Err returns why the queue has failed, or nil.
func (c *Completions) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

func (c *Completions) unusable() error {
	if c.closed {
		return fault.Closed("completion queue")
	}
	return c.failure
}

// Failed implements wv.CompletionQueueOwner and device.Child.
func (c *Completions) Failed(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fail(cause)
}

func (c *Completions) fail(cause error) {
	if c.unusable() != nil {
		return
	}
	c.failure = cause
	c.finishAll(cause)
	if nd.StatusOf(cause) == nd.DeviceRemoved {
		// The pairs hear of it themselves, and their results still count.
		c.killing.Go(func() { c.users.bar(cause) })
		return
	}
	c.limit = 0
	c.killing.Go(func() { c.users.fail(cause) }) // a pair's lock may be held here
}

// Close wakes the waiters, ends the pairs that use the queue, and drops the results.
func (c *Completions) Close() error {
	return c.closer.Do(c.adapter, c, func() error {
		c.mu.Lock()
		c.closed, c.limit, c.taken, c.entries = true, 0, c.pushed, nil
		c.finishAll(fault.Closing("completion queue"))
		c.mu.Unlock()
		c.killing.Wait()
		return c.users.close()
	})
}
