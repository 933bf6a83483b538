//go:build windows && !386

package ndspi

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const resultsPerCall = 64

type completionQueue struct {
	device *device
	owner  wv.CompletionQueueOwner

	// mu keeps results in order, and comes before a queue pair's lock. It guards the fields down to batch.
	mu     sync.Mutex
	object *object                // nil once closed
	pairs  map[uintptr]*queuePair // by their context
	batch  []ndabi.Result
	pins   runtime.Pinner

	hidden  atomic.Int32 // results to come that the program will not see; at most the device's reserve
	eager   atomic.Int32 // above 0 while a shared receive queue wants every result delivered
	broken  atomic.Bool
	nudged  chan struct{}
	closing chan struct{}
	watcher sync.WaitGroup
}

func (d *device) CreateCompletionQueue(depth int, affinity nd.Affinity, owner wv.CompletionQueueOwner) (wv.CompletionQueue, error) {
	created, status := d.adapter.create(ndabi.AdapterCreateCompletionQueue, &ndabi.IIDCompletionQueue,
		d.file(), uintptr(depth+d.reserve), uintptr(affinity.Group), uintptr(affinity.Mask))
	if err := d.check(status, "create a completion queue of depth %d", depth); err != nil {
		return nil, err
	}
	c := &completionQueue{
		device: d, owner: owner, object: created,
		pairs: map[uintptr]*queuePair{}, batch: make([]ndabi.Result, resultsPerCall),
		nudged: make(chan struct{}, 1), closing: make(chan struct{}),
	}
	pinSlice(&c.pins, c.batch)
	c.watcher.Go(func() { c.watch(created) })
	return c, nil
}

func (c *completionQueue) Poll() (moved bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Only a batch that comes up short guarantees that the next Notify misses nothing.
	for count := resultsPerCall; count == resultsPerCall && c.object != nil; {
		count = min(int(c.object.invoke(ndabi.CQGetResults, address(&c.batch[0]), resultsPerCall)), resultsPerCall)
		c.deliver(c.batch[:count])
		moved = moved || count > 0
	}
	return moved
}

func (c *completionQueue) PollNext(int) (_ wv.QueuePairOwner, next int, moved bool) {
	return nil, 0, c.Poll()
}

// deliver hands each queue pair its results. The lock is held.
func (c *completionQueue) deliver(results []ndabi.Result) {
	for len(results) > 0 {
		id, count := results[0].QueuePairContext, 1
		for count < len(results) && results[count].QueuePairContext == id {
			count++
		}
		if q := c.pairs[id]; q != nil {
			q.complete(results[:count])
		} else {
			c.salvage(results[:count])
		}
		results = results[count:]
	}
}

// salvage takes results that have outlived their queue pair. Only shared Receives still matter.
func (c *completionQueue) salvage(results []ndabi.Result) {
	for _, result := range results {
		if s := c.device.sharedQueueOf(result.RequestContext); s != nil {
			s.repost(result.RequestContext)
		}
	}
}

func (c *completionQueue) attach(q *queuePair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pairs[q.id] = q
}

func (c *completionQueue) detach(q *queuePair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pairs, q.id)
}

// takeRoom reserves an entry for a hidden result, if there is one left.
func (c *completionQueue) takeRoom() bool {
	if int(c.hidden.Add(1)) > c.device.reserve {
		c.giveRoom(1)
		return false
	}
	return true
}

func (c *completionQueue) giveRoom(count int) { c.hidden.Add(int32(-count)) }

func (c *completionQueue) Resize(depth int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.object.call(ndabi.CQResize, uintptr(depth+c.device.reserve))
	return c.device.check(status, "resize a completion queue to a depth of %d", depth)
}

func (c *completionQueue) Affinity() (affinity nd.Affinity, _ error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.object.call(ndabi.CQGetNotifyAffinity, pin(&pins, &affinity.Group), pin(&pins, &affinity.Mask))
	return affinity, c.device.check(status, "tell which processors take a completion queue's interrupts")
}

func (c *completionQueue) Close() error {
	close(c.closing)
	c.watcher.Wait()
	c.Poll() // for salvage
	c.mu.Lock()
	defer c.mu.Unlock()
	c.object.release()
	c.object = nil
	c.pins.Unpin()
	return nil
}
