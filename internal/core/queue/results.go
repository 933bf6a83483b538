package queue

import (
	"math/bits"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// GetResults drives the provider, and takes up to len(results) results. It also
// reports whether any work moved.
func (c *CompletionQueue) GetResults(results []nd.Result) (count int, moved bool) {
	if c == nil || c.device == nil {
		return 0, false
	}
	if c.hasChains.Load() {
		c.releaseChains()
	}
	if c.hasResults.Load() && len(results) > 0 {
		count, moved = c.take(results), true
		if c.hasResults.Load() {
			c.yielder.FoundWork()
			return count, moved
		}
	}
	for step := 0; ; {
		ready, next, providerMoved := c.device.PollNext(step)
		moved = moved || providerMoved
		if o, _ := ready.(*owner); o != nil && o.mu.TryLock() { // or else another caller is at it
			count, providerMoved = (*Pair)(o).progress(c, results, count)
			o.mu.Unlock()
			moved = moved || providerMoved
		}
		if next == 0 {
			break
		}
		step = next
	}
	if c.hasResults.Load() && count < len(results) {
		count, moved = count+c.take(results[count:]), true
	}
	if moved {
		c.yielder.FoundWork()
	} else {
		c.yielder.FoundNone()
	}
	return count, moved
}

// bypassRoom returns how many of wanted results may go straight to a poller. None
// may overtake a stored one, or pass by a waiter.
func (c *CompletionQueue) bypassRoom(wanted int) int {
	if c.hasResults.Load() {
		return 0
	}
	return min(wanted, int(c.bypassLimit.Load()))
}

// store retires a settled run of w's into the queue. The lock of w's pair is held.
func (c *CompletionQueue) store(w *workQueue, run *wv.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, origin := c.stored, w.creditsOfResults()
	c.noteUrgent(run)
	for run != nil {
		room := c.room()
		if len(room) == 0 {
			run = c.drop(w, run)
			continue
		}
		var count int
		run, count = w.retireUntaken(run, room)
		origins := c.origins[c.index(c.stored):][:count]
		for i := range origins {
			origins[i] = origin
		}
		c.stored += uint64(count)
	}
	if c.stored > before {
		c.noteContents()
		c.wake(int(c.stored - before))
	}
}

// retireUntaken is retire for results that the program does not have yet.
func (w *workQueue) retireUntaken(run *wv.Request, results []nd.Result) (rest *wv.Request, count int) {
	rest, count = w.retire(run, results, 0)
	if w.srq != nil {
		w.srq.recycle(run, count, 0)
	}
	return rest, count
}

// noteUrgent finds the results to come that complete a Notify of type nd.NotifySolicited.
func (c *CompletionQueue) noteUrgent(run *wv.Request) {
	for number := c.stored; run != nil; run = run.Next {
		if slotOf(run).hasResult() {
			number++
		}
		if run.Solicited || run.Status != nd.Success {
			c.urgent = number
		}
	}
}

func (c *CompletionQueue) index(number uint64) int { return int(number) & (len(c.results) - 1) }

func (c *CompletionQueue) held() int { return int(c.stored - c.taken) }

func (c *CompletionQueue) noteContents() {
	if has := c.held() > 0; has != c.hasResults.Load() {
		c.hasResults.Store(has)
	}
}

// room returns the free entries that come next, up to the end of the ring.
func (c *CompletionQueue) room() []nd.Result {
	held := c.held()
	if held >= c.limit {
		return nil
	}
	c.reserve(held + 1)
	room := c.results[c.index(c.stored):]
	return room[:min(len(room), min(c.limit, len(c.results))-held)]
}

// drop retires requests of w until one has a result, for which there is no room.
func (c *CompletionQueue) drop(w *workQueue, run *wv.Request) (rest *wv.Request) {
	var lost [1]nd.Result
	rest, count := w.retireUntaken(run, lost[:])
	w.creditsOfResults().giveBack(count)
	if count > 0 && c.limit > 0 {
		c.limit = 0
		c.noteContents() // a waiter that hears of the overrun may look at once
		c.fail(fault.New(nd.BufferOverflow,
			"the completion queue overran its depth of %d; make it as deep as all the queues that report to it", c.depth))
	}
	return rest
}

// reserve grows the ring to at least count entries.
func (c *CompletionQueue) reserve(count int) {
	if count <= len(c.results) {
		return
	}
	size := 1 << bits.Len(uint(count-1))
	results, origins := make([]nd.Result, size), make([]*credits, size)
	for n := c.taken; n < c.stored; n++ {
		results[n%uint64(size)], origins[n%uint64(size)] = c.results[c.index(n)], c.origins[c.index(n)]
	}
	c.results, c.origins = results, origins
}

// take moves the oldest stored results into results.
func (c *CompletionQueue) take(results []nd.Result) (count int) {
	c.mu.Lock()
	for count < len(results) && c.held() > 0 {
		oldest := c.results[c.index(c.taken):]
		n := copy(results[count:], oldest[:min(len(oldest), c.held())])
		c.forget(n)
		count += n
	}
	c.noteContents()
	c.mu.Unlock()
	return count
}

// forget removes the count oldest results, which do not wrap round the ring, and
// gives their credits back.
func (c *CompletionQueue) forget(count int) {
	first := c.index(c.taken)
	origins, start := c.origins[first:][:count], 0
	for i, origin := range origins {
		if i == count-1 || origins[i+1] != origin {
			origin.giveBack(i + 1 - start)
			start = i + 1
		}
	}
	clear(origins)
	clear(c.results[first:][:count])
	c.taken += uint64(count)
}
