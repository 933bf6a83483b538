package queue

import (
	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// UseShortcuts implements express.Owner.
func (o *owner) UseShortcuts(pair express.Pair, receives *express.FIFO) {
	o.express, o.inbox = pair, receives
}

// handOver stands in for CompleteReceives, and unlocks the pair. If nothing is
// ahead of the results and they fit, it returns them in place of keeping them.
func (o *owner) handOver(results []nd.Result, count int) int {
	r := &o.receives
	if count > len(results) || r.cq.filled.Load() || r.cq.awaited.Load() != uint32(nd.NotifyErrors) {
		o.CompleteReceives(count)
		o.mu.Unlock()
		return 0
	}
	slots, head, context := r.slots, r.head, r.context
	for i := range results[:count] {
		s, result := &slots[head], &results[i]
		sge := &s.SGEs[0]
		result.Status, result.BytesTransferred, result.RequestType = nd.Success, s.Length, nd.RequestTypeReceive
		result.QueuePairContext, result.RequestContext, sge.Buffer, s.context = context, s.context, nil, nil
		if head++; head == len(slots) {
			head = 0
		}
	}
	r.head, r.inUse, r.room = head, r.inUse-count, r.room+count
	o.mu.Unlock()
	return count
}

// CompleteReceives implements express.Owner.
func (o *owner) CompleteReceives(count int) {
	r := &o.receives
	c := r.cq
	c.mu.Lock()
	if held := c.pushed - c.taken + uint64(count); held > c.limit || held > uint64(len(c.entries)) || c.waiters.Len() > 0 {
		c.mu.Unlock()
		for range count {
			s := &r.slots[r.head]
			o.Complete(wv.Completion{Request: &s.Request, Length: s.Length})
		}
		return
	}
	for range count {
		s, e := &r.slots[r.head], &c.entries[c.pushed&uint64(len(c.entries)-1)]
		e.context, e.ring, e.status, e.received, e.kind = s.context, r, nd.Success, uint32(s.Length), wv.OpReceive
		c.pushed++
		r.advance()
		s.forget()
	}
	c.filled.Store(true)
	c.mu.Unlock()
}

// CompleteSends implements express.Owner.
func (o *owner) CompleteSends(next *wv.Request, count int) *wv.Request {
	r := &o.sends
	for count > 0 {
		// The last goes the long way, which retires any that finished out of turn.
		slots, head, silent := r.slots, r.head, 0
		for ; silent < count-1 && int(next.Slot) == head && next.Flags&nd.OpSilentSuccess != 0 && !r.broken; silent++ {
			next = next.Next
			slots[head].forget()
			if head++; head == len(slots) {
				head = 0
			}
		}
		r.head, r.inUse, r.room = head, r.inUse-silent, r.room+silent
		request := next
		next, count = request.Next, count-silent-1
		o.Complete(wv.Completion{Request: request})
	}
	return next
}
