package queue

import (
	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Handover implements express.Owner.
func (o *owner) Handover(c wv.Completion) express.Arrival {
	r := &o.receives
	if r.cq.filled.Load() || r.cq.awaited.Load() != uint32(nd.NotifyErrors) {
		o.Complete(c)
		return express.Arrival{}
	}
	s := &r.slots[r.head]
	context := s.context
	r.advance()
	r.room++
	s.forget()
	return express.Arrival{QueuePairContext: &r.context, RequestContext: context, Length: c.Length}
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
	for ; count > 0; count-- {
		request := next
		next = request.Next
		// The last goes the long way, which retires any that finished out of turn.
		if count == 1 || int(request.Slot) != r.head || request.Flags&nd.OpSilentSuccess == 0 || r.broken {
			o.Complete(wv.Completion{Request: request})
			continue
		}
		r.slots[r.head].forget()
		r.advance()
		r.room++
	}
	return next
}
