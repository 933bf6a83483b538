package queue

import (
	"math/bits"
	"sync/atomic"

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
	if c.hasChains.Load() || c.hasResults.Load() {
		count, moved = c.poll(results)
		c.notePoll(moved)
		return count, moved
	}
	var poll wv.Poll
	poll.QueueID, poll.Results = c.id, results
	if moved = c.device.Poll(cpu.NoEscape(&poll)); c.hasResults.Load() {
		moved = c.take(&poll) || moved
	}
	if moved {
		c.yielder.FoundWork()
	} else if c.yielder.FoundNone() {
		c.mayYield()
	}
	return poll.Count, moved
}

// poll is GetResults for a caller that holds a lock, and so calls notePoll later.
func (c *CompletionQueue) poll(results []nd.Result) (count int, moved bool) {
	poll := wv.Poll{QueueID: c.id, Results: results}
	if c.hasChains.Load() {
		c.releaseChains()
	}
	moved = c.pollBehindAnnounced(&poll)
	return poll.Count, moved
}

// notePoll repeats the end of GetResults, where a call would slow every poll.
func (c *CompletionQueue) notePoll(moved bool) {
	if moved {
		c.yielder.FoundWork()
	} else if c.yielder.FoundNone() {
		c.mayYield()
	}
}

//go:noinline
func (c *CompletionQueue) mayYield() { c.yielder.Decide(func() bool { return c.device.Poll(nil) }) }

// pollBehindAnnounced takes the announced results, and drives the provider only if the poll
// has taken all of them, or can take none.
func (c *CompletionQueue) pollBehindAnnounced(poll *wv.Poll) (moved bool) {
	if moved = c.take(poll); !moved || !c.hasResults.Load() {
		moved = c.device.Poll(cpu.NoEscape(poll)) || moved
		moved = c.take(poll) || moved
	}
	return moved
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
		a.count = 1
		w.takeOldest(a.shared[:])
	}
	w.takeOldest(make([]nd.Result, lost))
	w.srq.taken.add(lost)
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

func (c *CompletionQueue) announcedResults() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held()
}

// takeAnnounced is GetResults that leaves the provider alone.
func (c *CompletionQueue) takeAnnounced(results []nd.Result) int {
	poll := wv.Poll{Results: results}
	c.take(&poll)
	return poll.Count
}

// take moves the oldest announced results to a poll, and reports whether there were any.
func (c *CompletionQueue) take(poll *wv.Poll) bool {
	before := poll.Count
	if before < len(poll.Results) && c.hasResults.Load() {
		c.mu.Lock()
		c.takeLocked(poll)
		c.mu.Unlock()
	}
	return poll.Count > before
}

func (c *CompletionQueue) takeLocked(poll *wv.Poll) {
	for poll.Count < len(poll.Results) && c.first != c.end {
		a := c.at(c.first)
		count := min(a.count, len(poll.Results)-poll.Count)
		if w := a.queue; w.srq != nil {
			poll.Results[poll.Count] = a.shared[0]
			w.srq.taken.add(1)
		} else {
			w.takeOldest(poll.Results[poll.Count:][:count])
			w.waiting -= count
		}
		poll.Count += count
		c.taken += uint64(count)
		if a.count -= count; a.count == 0 {
			*a = announcement{}
			c.first++
		}
	}
	if c.first == c.end { // The start of the ring is still in the cache.
		c.first, c.end = 0, 0
	}
	c.publishState()
}

// publishState updates what a poll reads without the lock. No result may go straight
// to a poll while it would overtake an announced one, or pass by a waiter.
func (c *CompletionQueue) publishState() {
	has, room := c.held() > 0, uint64(c.limit)
	if has || c.Awaited() != nd.NotifyErrors {
		room = 0
	}
	if has != c.hasResults.Load() {
		c.hasResults.Store(has)
	}
	if room != c.directRoom {
		atomic.StoreUint64(&c.directRoom, room)
	}
}
