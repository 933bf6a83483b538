package soft

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const (
	// A program spins if it makes this many polls between two looks of the
	// watchdog. One that finds work takes longer, and so counts for more.
	spinningPolls = 16
	pollsPerWork  = 8
	// After traffic on a sleeping link, this many polls all check for events.
	eventChecksAfterTraffic = 64
	// A poller with no polled link has little else to do than check for them.
	eventIntervalIfNonePolled = 16
)

// A completionQueue is a software wv.CompletionQueue. The owner keeps the
// results, so this is only where pollers find their pairs.
type completionQueue struct {
	owner  wv.CompletionQueueOwner
	traits *Traits

	polls       cpu.Hint
	pollsBefore cpu.Hint                  // its value when the program last went to sleep, or the watchdog looked
	nextCheck   cpu.Hint                  // its value at the next check for events
	eventChecks cpu.Hint                  // polls that are still to check each time
	recent      atomic.Pointer[QueuePair] // the sleeping pair to poll first

	// mu guards changes of the list of polled pairs. One may hide pairs from one poll.
	mu          sync.Mutex
	polled      atomic.Pointer[pollEntry]
	polledCount atomic.Int32
}

// A pollEntry is a pair's place in the list of one of its completion queues.
type pollEntry struct {
	next atomic.Pointer[pollEntry]
	link Link
	pair *QueuePair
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

// Poll gives each polled pair its turn, and now and then looks at those that sleep.
func (c *completionQueue) Poll(poll *wv.Poll) (moved bool) {
	for entry := c.polled.Load(); entry != nil; entry = entry.next.Load() {
		if !entry.link.Ready() && !entry.pair.again.Load() {
			if entry.pair.parts.Requester.hasProgressed.Load() != 0 && entry.pair.reportPosts(poll) {
				moved = true
			}
		} else if mu := entry.pair.mu; mu.TryLock() { // or else another caller is at it
			if entry.pair.polled.Load() && entry.pair.pass(poll) {
				moved = true
			}
			mu.Unlock()
		}
	}
	if moved { // The look would delay the results, so it is put off for a while.
		if c.polls.Add(pollsPerWork) >= c.nextCheck.Load()+c.traits.EventInterval {
			c.checkEvents()
		}
		return true
	}
	return c.polls.Add(1) >= c.nextCheck.Load() && c.checkEvents()
}

// checkEvents sees to the pairs that are not polled.
func (c *completionQueue) checkEvents() (moved bool) {
	if c.isSpinning() && c.recent.Load() != nil {
		if q := c.recent.Swap(nil); q != nil && q.mu.TryLock() {
			moved = q.state == linked && !q.polled.Load() && q.startPolling()
			q.mu.Unlock()
		}
	}
	if c.traits.CheckEvents() {
		c.polls.Add(pollsPerWork)
		moved = true
	}
	interval := c.traits.EventInterval
	if c.eventChecks.Load() > 0 {
		c.eventChecks.Add(-1)
		interval = 1
	} else if c.polledCount.Load() == 0 {
		interval = eventIntervalIfNonePolled
	}
	c.nextCheck.Store(c.polls.Load() + interval)
	return moved
}

// expectEvents has the next polls all check for events.
func (c *completionQueue) expectEvents() {
	c.eventChecks.Store(eventChecksAfterTraffic)
	c.nextCheck.Store(0)
}

func (c *completionQueue) isSpinning() bool {
	return c.polls.Load()-c.pollsBefore.Load() >= spinningPolls
}

func (c *completionQueue) forgetPolls() { c.pollsBefore.Store(c.polls.Load()) }

// Arm hands the polled pairs back to their descriptors.
func (c *completionQueue) Arm() {
	c.forgetPolls()
	c.nextCheck.Store(0)
	for entry := c.polled.Load(); entry != nil && c.owner.Awaited() != nd.NotifyErrors; entry = c.polled.Load() {
		entry.pair.sendToSleep(true)
	}
}

func (c *completionQueue) add(q *QueuePair) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if int(c.polledCount.Load()) >= c.traits.MaxPolled {
		return false
	}
	entry := q.entryIn(c)
	entry.next.Store(c.polled.Load())
	c.polled.Store(entry)
	c.polledCount.Add(1)
	return true
}

func (c *completionQueue) remove(q *QueuePair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at := &c.polled; at.Load() != nil; at = &at.Load().next {
		if entry := at.Load(); entry.pair == q {
			at.Store(entry.next.Load())
			entry.next.Store(nil)
			c.polledCount.Add(-1)
			c.nextCheck.Store(0) // The next check was put off on the grounds that the pair is polled.
			return
		}
	}
}

func (q *QueuePair) entryIn(c *completionQueue) *pollEntry {
	return &q.entries[slices.Index(q.cqs, c)]
}
