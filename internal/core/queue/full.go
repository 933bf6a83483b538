package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// collectSilent makes room in a full initiator queue, if its oldest requests have succeeded
// in silence. The lock is held, but not while the provider looks.
func (p *Pair) collectSilent() {
	p.releaseHeld()
	w := &p.sends
	if !isSilent(w.At(w.oldest())) {
		return
	}
	p.retireSilent()
	if w.isFull() && p.state == connected {
		p.mu.Unlock()
		p.device.CollectSilent()
		p.mu.Lock()
	}
}

func (p *Pair) retireSilent() {
	(*owner)(p).Completed(nil)
	p.sends.cq.mu.Lock()
	defer p.sends.cq.mu.Unlock()
	p.sends.retireSilent()
}

// fullErrors explain a pair's full queues. They are kept, because programs post until they get one.
type fullErrors struct {
	withResults, allSilent [wv.Opcodes]error
	silentUpTo             uint64 // the initiator requests from the oldest up to this one are silent
}

func (f *fullErrors) explain(op wv.Opcode, w *workQueue) error {
	w.foundFull++
	kept, queue, advice := &f.withResults[op], "initiator", "; take results from its completion queue, then post again"
	if op == wv.OpReceive {
		queue = "receive"
	} else if f.isAllSilent(w) {
		kept, advice = &f.allSilent[op], ", and all of its requests are silent, so there is no result to Wait for; "+
			"post again until one has finished, or leave OpSilentSuccess off one request before the queue is full"
	}
	if *kept == nil {
		*kept = named(op, fault.New(nd.NoMoreEntries, "the %s queue is full at its depth of %d%s", queue, w.depth, advice))
	}
	return *kept
}

func (f *fullErrors) isAllSilent(w *workQueue) bool {
	f.silentUpTo = max(f.silentUpTo, w.oldest())
	for f.silentUpTo != w.next && isSilent(w.At(f.silentUpTo)) {
		f.silentUpTo++
	}
	return f.silentUpTo == w.next
}
