package queue

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// owner is a Pair as its provider sees it. The provider holds the pair's lock.
type owner Pair

// Complete implements wv.QueuePairOwner.
func (o *owner) Complete(c wv.Completion) {
	p := (*Pair)(o)
	r := &p.sends
	if c.Request.Op == wv.OpReceive {
		r = &p.receives
		if p.config.SRQ != nil {
			p.config.SRQ.complete(r, c)
			return
		}
	}
	s := &r.slots[c.Request.Slot]
	if int(c.Request.Slot) == r.head && c.Status == nd.Success && s.isTransfer() && !r.broken {
		r.advance() // the usual case, spared the steps that only others need
		if s.Flags&nd.OpSilentSuccess != 0 {
			r.room++
		} else {
			r.cq.push(r, s.context, nd.Success, uint32(c.Length), s.Op, c.Solicited)
		}
		s.forget()
	} else {
		s.finish(c)
	}
	for r.inUse > 0 && r.slots[r.head].done {
		s := &r.slots[r.head]
		if s == p.malformed && s.status == nd.Success {
			s.status = nd.StatusOf(p.flaw)
			p.end(p.flaw) // may drain the pair, and s with it
			continue
		}
		r.retire(s)
	}
}

func (s *slot) finish(c wv.Completion) {
	s.done, s.status, s.received, s.solicited = true, c.Status, uint32(c.Length), c.Solicited
}

// Failed implements wv.QueuePairOwner.
func (o *owner) Failed(cause error) {
	if p := (*Pair)(o); p.state < stopping {
		p.beginStopping(cause)
	}
}

// Drained implements wv.QueuePairOwner.
func (o *owner) Drained() {
	p := (*Pair)(o)
	p.state = drained
	p.sends.cancelAll()
	p.receives.cancelAll()
	close(p.ended)
	if p.watcher != nil {
		p.watcher.Ended(p.cause)
	}
}
