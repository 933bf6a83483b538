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
		w.report(poll)
	}
	if w := &o.receives; w.reported != w.Done {
		w.report(poll)
	}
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
	if p.reportsEnd {
		p.receives.postUnregistered(nil, nil)
	}
	p.cancelOutstanding()
	close(p.ended)
	if p.watcher != nil {
		p.watcher.Ended(p.cause)
	}
}

// awaitProvider returns once the provider has announced the results of its current work
// on p. It holds the lock for the whole of that work.
func (p *Pair) awaitProvider() {
	p.mu.Lock()
	defer p.mu.Unlock()
}

// cancelOutstanding gives each request of a drained pair its result.
func (p *Pair) cancelOutstanding() {
	p.sends.cancelOutstanding()
	p.receives.cancelOutstanding()
	(*owner)(p).Completed(nil)
}
