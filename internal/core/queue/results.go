package queue

import (
	"math/bits"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// push adds a result of r.
func (c *Completions) push(r *ring, context any, status nd.Status, received uint32, kind wv.Opcode, solicited bool) {
	c.mu.Lock()
	held := c.pushed - c.taken
	if (held >= c.limit || held == uint64(len(c.entries))) && !c.makeRoom(held) {
		c.mu.Unlock()
		return
	}
	e := &c.entries[c.pushed&uint64(len(c.entries)-1)]
	e.context, e.ring, e.status, e.received, e.kind = context, r, status, received, kind
	c.pushed++
	if held == 0 {
		c.filled.Store(true)
	}
	if solicited || status != nd.Success {
		c.solicited = c.pushed
	}
	if c.waiters.Len() > 0 {
		c.wake()
	}
	c.mu.Unlock()
}

func (c *Completions) makeRoom(held uint64) bool {
	if held < c.limit {
		c.reserve(int(held) + 1)
		return true
	}
	if c.limit > 0 {
		c.fail(fault.New(nd.BufferOverflow,
			"the completion queue overran its depth of %d; make it as deep as all the queues that report to it", c.depth))
		c.limit = 0
	}
	return false
}

// reserve makes room for at least count entries.
func (c *Completions) reserve(count int) {
	if count <= len(c.entries) {
		return
	}
	entries := make([]entry, 1<<bits.Len(uint(count-1)))
	for n := c.taken; n < c.pushed; n++ {
		entries[n%uint64(len(entries))] = c.entries[n%uint64(len(c.entries))]
	}
	c.entries = entries
}

// GetResults drives the provider, and takes up to len(results) results.
func (c *Completions) GetResults(results []nd.Result) int {
	if c.hasChains.Load() {
		c.releaseChains()
	}
	n := 0
	switch {
	case c.filled.Load():
		if n = c.take(results); n == len(results) {
			return n
		}
		c.device.Poll()
	case c.express != nil && len(results) > 0:
		arrivedAt, count, moved := c.express.PollExpress()
		if count > 0 {
			n = arrivedAt.(*owner).handOver(results, count)
		}
		if c.idle.Note(moved); n > 0 {
			return n
		}
	default:
		c.drive()
	}
	if c.filled.Load() {
		n += c.take(results[n:])
	}
	return n
}

// drive polls the provider on behalf of a caller with nothing else to do.
func (c *Completions) drive() (moved bool) {
	moved = c.device.Poll()
	c.idle.Note(moved)
	return moved
}

func (c *Completions) take(results []nd.Result) int {
	c.mu.Lock()
	n := min(int(c.pushed-c.taken), len(results))
	for i := range results[:n] {
		e, result := &c.entries[(c.taken+uint64(i))&uint64(len(c.entries)-1)], &results[i]
		result.Status, result.BytesTransferred, result.RequestType = e.status, int(e.received), nd.RequestType(e.kind)
		result.QueuePairContext, result.RequestContext = e.ring.context, e.context
		e.ring.reaped++
		e.context, e.ring = nil, nil
	}
	if c.taken += uint64(n); c.taken == c.pushed {
		c.filled.Store(false)
	}
	c.mu.Unlock()
	return n
}

// takeReaped returns how many of r's results were taken since the last call.
func (c *Completions) takeReaped(r *ring) int {
	c.mu.Lock()
	reaped := r.reaped
	r.reaped = 0
	c.mu.Unlock()
	return reaped
}

func (c *Completions) addChain(held chain) {
	c.mu.Lock()
	c.chains = append(c.chains, held)
	c.hasChains.Store(true)
	c.mu.Unlock()
}

// releaseChains releases the chains that are deferred now, and not for ever
// those that other goroutines go on to defer.
func (c *Completions) releaseChains() {
	c.mu.Lock()
	for todo := len(c.chains); todo > 0 && len(c.chains) > 0; todo-- {
		last := len(c.chains) - 1
		i := min(todo-1, last)
		held := c.chains[i]
		c.chains[i], c.chains[last] = c.chains[last], chain{}
		c.chains = c.chains[:last]
		c.mu.Unlock()
		held.release()
		c.mu.Lock()
	}
	c.hasChains.Store(len(c.chains) > 0)
	c.mu.Unlock()
}
