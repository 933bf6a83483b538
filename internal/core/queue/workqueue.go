package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A workQueue is the initiator or the receive queue of a pair, whose lock guards it.
type workQueue struct {
	// A receive queue on an SRQ has no slots, and no credits.
	slots           []slot // a ring
	tail            *slot  // the next to use
	posted, retired uint64 // count the requests
	credits         credits
	srq             *SharedReceiveQueue

	cq         *CompletionQueue
	context    any  // the pair's, for results
	lengthMask int  // only a Receive's result has its length
	chained    bool // cq knows that the pair may hold a deferred chain

	// While this is above 0, even runs that are in order and have succeeded need settle.
	unsettled int
	// After a request that did not succeed none does, and only one says why.
	hasFailed, hasReportedCause bool

	fullErrors [wv.OpWriteWithImmediate + 1]error // kept, because programs post until they get one
	inlineRoom []byte                             // of all slots
}

func (w *workQueue) init(cq *CompletionQueue, context any, depth, maxSge, inlineSize int) {
	w.inlineRoom = make([]byte, depth*inlineSize)
	w.cq, w.context, w.credits.free, w.slots = cq, context, depth, newSlots(0, depth, maxSge, w.inlineRoom)
	if depth > 0 {
		w.tail = &w.slots[0]
	}
}

// head returns the oldest slot in use, or else the next to use.
func (w *workQueue) head() *slot { return &w.slots[w.retired%uint64(len(w.slots))] }

// push spends a credit, which is available, on the slot at the tail.
func (w *workQueue) push(s *slot) {
	w.tail = s.following
	w.credits.free--
	w.posted++
}

func (w *workQueue) errFull(op wv.Opcode) error {
	if w.fullErrors[op] == nil {
		name := "initiator"
		if op == wv.OpReceive {
			name = "receive"
		}
		w.fullErrors[op] = named(op, fault.New(nd.NoMoreEntries,
			"the %s queue is full at its depth of %d; take results from its completion queue, then post again", name, len(w.slots)))
	}
	return w.fullErrors[op]
}

// retire turns a settled run into results, from results[count] on and as far as those
// fit, and frees its slots. It returns the rest of the run, and the new count. The slots
// of an SRQ must be recycled then.
func (w *workQueue) retire(run *wv.Request, results []nd.Result, count int) (rest *wv.Request, _ int) {
	for ; run != nil && uint(count) < uint(len(results)); run = run.Next {
		s := slotOf(run)
		w.retired++
		if s.Flags&(nd.OpSilentSuccess|wv.WithImmediate) != 0 {
			if s.hasResult() {
				s.retireImmediate(&results[count], w.context)
				count++
			} else {
				w.credits.free++
			}
			s.context = nil
			continue
		}
		result := &results[count]
		count++
		result.Status, result.BytesTransferred = s.Status, s.Length&w.lengthMask
		result.RequestType, result.Immediate = nd.RequestType(s.Op), 0
		result.QueuePairContext, result.RequestContext, s.context = w.context, s.context, nil
	}
	return run, count
}

func (s *slot) hasResult() bool { return s.Flags&nd.OpSilentSuccess == 0 }

// settle takes a run in any order, and returns the requests whose turn has come,
// in posting order and with their final outcomes.
func (w *workQueue) settle(run *wv.Request) (settled *wv.Request) {
	if w.srq != nil { // whose Receives have no order, and do not depend on each other
		for r := run; r != nil; r = r.Next {
			slotOf(r).noteFailure()
		}
		return run
	}
	for ; run != nil; run = run.Next {
		slotOf(run).early = true
		w.unsettled++
	}
	var last *slot
	for s := w.head(); s.early; s = s.following {
		s.early = false
		w.unsettled--
		if s.Status != nd.Success || w.hasFailed || s.windowOp != 0 {
			w.decide(s)
		}
		if last == nil {
			settled = &s.Request
		} else {
			last.Next = &s.Request
		}
		s.Next, last = nil, s
	}
	return settled
}

// decide gives a request its final status, and tells its window.
func (w *workQueue) decide(s *slot) {
	switch {
	case w.hasReportedCause, w.hasFailed && s.Status == nd.Success:
		s.Status = nd.Canceled
	case s.Op == wv.OpNop && s.Status == nd.Success:
		s.Status = nd.InvalidDeviceRequest
	}
	if s.Status != nd.Success && !w.hasFailed {
		w.hasFailed = true
		w.unsettled++ // for good
	}
	w.hasReportedCause = w.hasReportedCause || s.Status != nd.Success && s.Status != nd.Canceled
	s.noteFailure()
	if s.binding != nil {
		s.binding.Finish(s.windowOp, s.Status == nd.Success)
	}
	if s.windowOp != 0 {
		s.Op, s.windowOp, s.binding, s.Window = s.windowOp, 0, nil, nil
		w.unsettled--
	}
}

// noteFailure makes a request that has failed one with a result, and without bytes.
func (s *slot) noteFailure() {
	if s.Status != nd.Success {
		s.Flags, s.Length = s.Flags&^nd.OpSilentSuccess, 0
	}
}

// cancelOutstanding returns a run of the requests that the provider has not completed.
func (w *workQueue) cancelOutstanding() (run *wv.Request) {
	if w.srq != nil {
		return nil
	}
	for s, left := w.head(), w.posted-w.retired; left > 0; s, left = s.following, left-1 {
		if !s.early {
			s.Status, s.Next, run = nd.Canceled, run, &s.Request
		}
	}
	return run
}

// creditsOfResults returns where the credits of the queue's results go back to.
func (w *workQueue) creditsOfResults() *credits {
	if w.srq != nil {
		return &w.srq.credits
	}
	return &w.credits
}
