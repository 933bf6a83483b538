package queue

import "github.com/netdirect-go/netdirect/wv"

// owner is a Pair as its provider sees it. The provider holds the pair's lock.
type owner Pair

// Completed implements wv.QueuePairOwner.
func (o *owner) Completed(poll *wv.Poll) {
	if o.windows.outstanding > 0 && o.windows.finish(&o.sends) {
		(*Pair)(o).end(o.windows.malformed)
	}
	// Initiator requests go first, so that a Send's result precedes that of its answer.
	if w := &o.sends; w.reported != w.Done {
		if !w.mayBypass(poll) || !w.retire(poll, w.Done) {
			w.cq.announce(w)
		}
		w.reported = w.Done
	}
	if w := &o.receives; w.reported != w.Done {
		if !w.mayBypass(poll) || !w.retire(poll, w.Done) {
			w.cq.announce(w)
		} else if w.srq != nil {
			w.srq.noteTaken(w.Done - w.reported)
		}
		w.reported = w.Done
	}
}

// mayBypass reports whether the results that are newly done may go straight to a poll. If so,
// none of w's are announced, and no other poll is taking any.
func (w *workQueue) mayBypass(poll *wv.Poll) bool {
	return poll != nil && w.Done-w.reported <= w.cq.directRoom.Load() && poll.QueueID == w.cq.id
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
	p.setState(drained)
	p.cancelOutstanding()
	close(p.ended)
	if p.watcher != nil {
		p.watcher.Ended(p.cause)
	}
}

// cancelOutstanding gives each request of a drained pair its result.
func (p *Pair) cancelOutstanding() {
	p.sends.cancelOutstanding()
	p.receives.cancelOutstanding()
	(*owner)(p).Completed(nil)
}
