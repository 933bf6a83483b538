package queue

import (
	"math"
	"math/bits"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// An announcement says that the next count results of a completion queue are the next
// ones of a work queue. That of a shared Receive has its one result with it instead.
type announcement struct {
	queue  *workQueue
	count  int
	shared [1]nd.Result
}

// GetResults drives the provider, and takes up to len(results) results. It also
// reports whether any work moved.
func (c *CompletionQueue) GetResults(results []nd.Result) (count int, moved bool) {
	if c == nil || c.device == nil {
		return 0, false
	}
	if c.hasChains.Load() {
		c.releaseChains()
	}
	poll := wv.Poll{Queue: c, Results: results}
	if c.hasResults.Load() && len(results) > 0 {
		poll.Count, moved = c.take(results), true
	}
	if !moved || !c.hasResults.Load() {
		moved = c.device.Poll(cpu.NoEscape(&poll)) || moved
		if c.hasResults.Load() && poll.Count < len(poll.Results) {
			poll.Count, moved = poll.Count+c.take(poll.Results[poll.Count:]), true
		}
	}
	if moved {
		c.yielder.FoundWork()
	} else {
		c.yielder.FoundNone()
	}
	return poll.Count, moved
}

// announce adds the results of w's requests that are newly done. The lock of w's pair is held.
func (c *CompletionQueue) announce(w *workQueue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.retireSilent()
	before, lost := c.announced, 0
	for number := max(w.reported, w.Retired); number != w.Done; number++ {
		r := w.At(number)
		switch {
		case isSilent(r):
		case c.held() >= c.limit:
			lost++
		default:
			if c.announced++; r.Solicited || r.Status != nd.Success {
				c.urgent = c.announced
			}
		}
	}
	w.reported = w.Done
	added := int(c.announced - before)
	if w.srq != nil {
		c.addShared(w, added, lost)
	} else if added > 0 {
		c.add(w, added)
	}
	c.publishState()
	if lost > 0 && c.limit > 0 {
		c.fail(fault.New(nd.BufferOverflow,
			"the completion queue overran its depth of %d; make it as deep as all the queues that report to it", c.depth))
	}
	if added > 0 {
		c.wake(added)
	}
}

func (c *CompletionQueue) add(w *workQueue, count int) {
	w.waiting += count
	if c.first == c.end || c.at(c.end-1).queue != w {
		c.push(w)
	}
	c.at(c.end - 1).count += count
}

// addShared takes all of w's results out of their slots, of which it has only a few.
func (c *CompletionQueue) addShared(w *workQueue, count, lost int) {
	for range count {
		a := c.push(w)
		a.count = w.retire(a.shared[:], w.Done)
	}
	for range lost {
		w.srq.noteTaken(w.retire(make([]nd.Result, 1), w.Done))
	}
}

func (c *CompletionQueue) at(number uint64) *announcement {
	return &c.announcements[number&uint64(len(c.announcements)-1)]
}

func (c *CompletionQueue) push(w *workQueue) *announcement {
	c.reserve(int(c.end-c.first) + 1)
	a := c.at(c.end)
	a.queue = w
	c.end++
	return a
}

// reserve grows the ring of announcements to at least count entries.
func (c *CompletionQueue) reserve(count int) {
	if count <= len(c.announcements) {
		return
	}
	grown := make([]announcement, 1<<bits.Len(uint(count-1)))
	for number := c.first; number != c.end; number++ {
		grown[number%uint64(len(grown))] = *c.at(number)
	}
	c.announcements = grown
}

func (c *CompletionQueue) held() int { return int(c.announced - c.taken) }

func (c *CompletionQueue) take(results []nd.Result) int {
	c.mu.Lock()
	count := c.takeLocked(results)
	c.mu.Unlock()
	return count
}

// takeLocked moves the oldest announced results into results.
func (c *CompletionQueue) takeLocked(results []nd.Result) (count int) {
	for count < len(results) && c.first != c.end {
		a := c.at(c.first)
		w, n := a.queue, min(a.count, len(results)-count)
		if w.srq != nil {
			results[count] = a.shared[0]
			w.srq.noteTaken(1)
		} else {
			w.waiting -= w.retire(results[count:][:n], math.MaxUint64)
		}
		count += n
		if a.count -= n; a.count == 0 {
			*a = announcement{}
			c.first++
		}
	}
	c.taken += uint64(count)
	c.publishState()
	return count
}

// publishState updates what a poll reads without the lock. No result may go straight
// to a poll while it would overtake an announced one, or pass by a waiter.
func (c *CompletionQueue) publishState() {
	has, room := c.held() > 0, int32(c.limit)
	if has || c.Awaited() != nd.NotifyErrors {
		room = 0
	}
	if has != c.hasResults.Load() {
		c.hasResults.Store(has)
	}
	if room != c.directRoom.Load() {
		c.directRoom.Store(room)
	}
}
