package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A ring is the initiator or the receive queue of a pair. The pair's lock
// guards it, except for reaped.
type ring struct {
	slots      []slot
	head, tail int // the oldest slot in use, and the next to use
	inUse      int
	room       int // posts known to fit, before counting reaped
	reaped     int // results that the program took; guarded by cq.mu

	cq       *Completions
	context  any  // the pair's, for results
	deferred bool // cq knows that the pair may hold a chain

	// After a request that did not succeed none does, and only one says why.
	broken, blamed bool

	fullErrors [wv.OpNop]error // kept, because programs post until they get one
}

func (r *ring) init(cq *Completions, context any, depth, maxSge int) {
	r.cq, r.context, r.room, r.slots = cq, context, depth, newSlots(0, depth, maxSge)
}

// take returns the next slot, for which there is room.
func (r *ring) take() *slot {
	s := &r.slots[r.tail]
	if r.tail++; r.tail == len(r.slots) {
		r.tail = 0
	}
	r.inUse++
	r.room--
	return s
}

// hasRoom reports whether one more request fits.
func (r *ring) hasRoom() bool {
	if r.room == 0 {
		r.room = r.cq.takeReaped(r)
	}
	return r.room > 0
}

func (r *ring) full(op wv.Opcode) error {
	if r.fullErrors[op] == nil {
		name := "initiator"
		if op == wv.OpReceive {
			name = "receive"
		}
		r.fullErrors[op] = named(op, fault.New(nd.NoMoreEntries,
			"the %s queue is full at its depth of %d; take results from its completion queue, then post again",
			name, len(r.slots)))
	}
	return r.fullErrors[op]
}

func (r *ring) advance() {
	if r.head++; r.head == len(r.slots) {
		r.head = 0
	}
	r.inUse--
}

// retire turns the oldest slot, which is done, into a result.
func (r *ring) retire(s *slot) {
	r.advance()
	if s.status != nd.Success || r.broken {
		r.settleFailure(s)
	}
	if s.binding != nil {
		s.binding.Finish(s.kind, s.status == nd.Success)
		s.binding, s.Window = nil, nil
	}
	if s.status == nd.Success && s.Flags&nd.OpSilentSuccess != 0 {
		r.room++
	} else {
		r.cq.push(r, s.context, s.status, s.received, s.kind, s.solicited)
	}
	s.forget()
}

func (r *ring) settleFailure(s *slot) {
	if s.status == nd.Success || r.blamed {
		s.status = nd.Canceled
	}
	s.received = 0
	r.broken, r.blamed = true, r.blamed || s.status != nd.Canceled
}

// cancelAll retires every slot, as Canceled unless it is done.
func (r *ring) cancelAll() {
	for r.inUse > 0 {
		s := &r.slots[r.head]
		if !s.done {
			s.status = nd.Canceled
		}
		r.retire(s)
	}
}

func named(op wv.Opcode, err error) error { return fault.In(nd.RequestType(op).String(), err) }
