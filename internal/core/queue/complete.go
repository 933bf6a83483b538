package queue

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// progress has the provider move the pair's work. Results for polled go straight into
// results if they can, from results[count] on, and it returns the new count. The lock is held.
func (p *Pair) progress(polled *CompletionQueue, results []nd.Result, count int) (_ int, moved bool) {
	room := 0 // What stays with the provider is spared the way through the queue's ring.
	if p.sends.cq == polled {
		room = len(results) - count
	}
	initiated, received, moved := p.device.Progress(room)
	results = results[:polled.bypassRoom(len(results))]
	// Initiator requests go first, so that a Send's result precedes that of its answer.
	if w := &p.sends; initiated != nil {
		if w.unsettled > 0 {
			initiated = w.settle(initiated)
		}
		if w.cq == polled {
			w.credits.free -= count
			initiated, count = w.retire(initiated, results, count)
			w.credits.free += count
		}
		if initiated != nil {
			w.cq.store(w, initiated)
		}
	}
	if w := &p.receives; received != nil {
		if w.cq == polled {
			rest, after := w.retire(received, results, count)
			if w.srq != nil {
				w.srq.recycle(received, after-count, after-count)
			} else {
				w.credits.free += after - count
			}
			received, count = rest, after
		}
		if received != nil {
			w.cq.store(w, received)
		}
	}
	if p.malformed != nil {
		p.endIfMalformed()
	}
	return count, moved
}

// complete takes a run of w's in any order, and with any outcomes.
func (p *Pair) complete(w *workQueue, run *wv.Request) {
	if settled := w.settle(run); settled != nil {
		w.cq.store(w, settled)
	}
	p.endIfMalformed()
}

// endIfMalformed ends the connection once a malformed request has had its turn.
func (p *Pair) endIfMalformed() {
	if p.malformed != nil && p.sends.hasFailed {
		p.end(p.malformed)
	}
}

// cancelOutstanding gives each request of a drained pair its result.
func (p *Pair) cancelOutstanding() {
	p.complete(&p.sends, p.sends.cancelOutstanding())
	p.complete(&p.receives, p.receives.cancelOutstanding())
}

// owner is a Pair as its provider sees it. The provider holds the pair's lock.
type owner Pair

// CompleteRun implements wv.QueuePairOwner.
func (o *owner) CompleteRun(first *wv.Request) {
	w := &o.sends
	if first.Op == wv.OpReceive {
		w = &o.receives
	}
	(*Pair)(o).complete(w, first)
}

// Complete implements wv.QueuePairOwner.
func (o *owner) Complete(c wv.Completion) { //nolint:staticcheck // the released interface has it
	r := c.Request
	r.Next, r.Length, r.Status, r.Solicited = nil, c.Length, c.Status, c.Solicited
	o.CompleteRun(r)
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
	p.cancelOutstanding()
	close(p.ended)
	if p.watcher != nil {
		p.watcher.Ended(p.cause)
	}
}
