package soft

import (
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const (
	hotCapacity = 64
	// A program spins if its polls reach this score between two looks of the
	// watchdog. One that moves data takes longer, and so counts for more.
	spinningScore = 16
	movingScore   = 8
	// After traffic on a cold link, this many polls all check the cold links.
	coldChecksAfterTraffic = 64
	// A poller with no hot link has little else to do than check the cold ones.
	coldIntervalIfNoneHot = 16
)

// A completionQueue is a software wv.CompletionQueue. The owner keeps the
// results, so this is only where pollers find their hot pairs.
type completionQueue struct {
	sealed.Impl
	owner  wv.CompletionQueueOwner
	traits *Traits

	score      atomic.Int32
	polls      cpu.Hint
	coldChecks atomic.Int32
	recent     atomic.Pointer[QueuePair] // the cold pair to heat first

	// Pollers read hot without the lock. A change may hide a pair from one poll.
	mu       sync.Mutex
	hotCount atomic.Int32
	hot      [hotCapacity]atomic.Pointer[QueuePair]
}

// CreateCompletionQueue implements wv.Device.
func (d *Device) CreateCompletionQueue(_ int, _ nd.Affinity, owner wv.CompletionQueueOwner) (wv.CompletionQueue, error) {
	return &completionQueue{owner: owner, traits: &d.traits}, nil
}

func (c *completionQueue) Resize(int) error { return nil }
func (c *completionQueue) Close() error     { return nil }

func (c *completionQueue) Affinity() (nd.Affinity, error) {
	return nd.Affinity{}, fault.New(nd.NotSupported, "a software provider has no interrupts")
}

// PollExpress implements express.Queue. Only a pair that is hot alone may use the
// express, since its caller then looks no further.
func (c *completionQueue) PollExpress() (_ express.Owner, count int, moved bool) {
	q := c.hot[0].Load()
	if q == nil || q.cqs[0] != c || c.hotCount.Load() != 1 || c.score.Load() < spinningScore {
		return nil, 0, c.Poll()
	}
	if q.again.Load() || q.link.Ready() {
		if count, moved = q.pollExpress(); count > 0 {
			return q.owner, count, true
		}
	}
	return nil, 0, c.coldIsDue(1) && c.traits.CheckCold() || moved
}

func (c *completionQueue) Poll() (moved bool) {
	count := int(c.hotCount.Load())
	for i := range c.hot[:count] {
		if q := c.hot[i].Load(); q != nil && q.poll() {
			moved = true
		}
	}
	if c.coldIsDue(count) && c.traits.CheckCold() {
		moved = true
	}
	if c.score.Load() < spinningScore {
		c.addScore(moved)
	}
	return moved
}

func (c *completionQueue) coldIsDue(hotCount int) bool {
	if c.coldChecks.Load() > 0 {
		c.coldChecks.Add(-1)
		return true
	}
	interval := c.traits.ColdInterval
	if hotCount == 0 {
		interval = coldIntervalIfNoneHot
	}
	return uint32(c.polls.Add(1))&(interval-1) == 0
}

func (c *completionQueue) addScore(moved bool) {
	points := int32(1)
	if moved {
		points = movingScore
	}
	if c.score.Add(points) < spinningScore {
		return
	}
	if q := c.recent.Swap(nil); q != nil && q.mu.TryLock() {
		if q.state == linked && !q.hot.Load() {
			q.heat()
		}
		q.mu.Unlock()
	}
}

// Arm hands the hot pairs back to their descriptors.
func (c *completionQueue) Arm() {
	c.score.Store(0)
	// From the top down, because a removal moves the last entry.
	for i := c.hotCount.Load() - 1; i >= 0; i-- {
		if q := c.hot[i].Load(); q != nil {
			q.sendToSleep(true)
		}
	}
}

func (c *completionQueue) add(q *QueuePair) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := c.hotCount.Load()
	if int(count) >= c.traits.MaxHot {
		return false
	}
	c.hot[count].Store(q)
	c.hotCount.Store(count + 1)
	return true
}

func (c *completionQueue) remove(q *QueuePair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.hotCount.Load() - 1
	for i := range c.hot[:last+1] {
		if c.hot[i].Load() == q {
			c.hot[i].Store(c.hot[last].Load())
			c.hot[last].Store(nil)
			c.hotCount.Store(last)
			return
		}
	}
}
