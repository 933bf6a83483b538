package queue

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A workQueue is the initiator or the receive queue of a pair, whose lock guards it.
//
// While results wait for a later poll, the completion queue's lock guards their slots and
// Retired instead. So taking them needs nothing of the pair, which may be closed by then.
type workQueue struct {
	wv.WorkQueue
	depth    uint64 // 0 in a receive queue that an SRQ fills
	held     uint64 // slots beyond Posted that are filled, and kept from the provider
	reported uint64 // Done, when the results were last taken or announced
	waiting  int    // results that are announced and not taken; guarded by cq's lock

	cq      *CompletionQueue
	srq     *SharedReceiveQueue // may be nil
	context any                 // the pair's, for results

	chained  bool // cq knows that the pair may hold a deferred chain
	hasCause bool // a result has said why the connection ended, as only one may
}

// next returns the number of the next request.
func (w *workQueue) next() uint64 { return w.Posted + w.held }

func (w *workQueue) oldest() uint64 { return atomic.LoadUint64(&w.Retired) }

func (w *workQueue) hasRoom() bool { return w.next()-w.oldest() < w.depth }

func isSilent(r *wv.Request) bool { return r.Flags&nd.OpSilentSuccess != 0 }

// setSGEs copies SGEs to a slot that has room for them, and returns their length.
func setSGEs(r *wv.Request, sges []nd.SGE) (length int) {
	list := r.SGList[:len(sges)]
	r.SGList = r.SGList[:len(sges)]
	for i := range sges {
		from, to := &sges[i], &list[i]
		to.Address, to.Length, to.Key = cpu.Address(from.Buffer), uint32(len(from.Buffer)), wv.Key(from.MemoryRegionToken)
		length += len(from.Buffer)
	}
	r.Length = length
	return length
}

// report gives the requests that are newly done to the poll, as far as it may take them, and
// announces the rest to the completion queue.
func (w *workQueue) report(poll *wv.Poll) {
	if poll != nil && poll.Queue == wv.CompletionQueueOwner(w.cq) {
		if room := min(len(poll.Results)-poll.Count, int(w.cq.directRoom.Load())); room > 0 {
			count := w.retire(poll.Results[poll.Count:][:room], w.Done)
			poll.Count += count
			if w.srq != nil {
				w.srq.noteTaken(count)
			}
			if w.reported = w.Retired; w.reported == w.Done {
				return
			}
		}
	}
	w.cq.announce(w)
}

// retire frees the slots of the requests before end, as far as their results fit. It
// returns the number of results. A free slot holds no context, so that the garbage
// collector may have that.
func (w *workQueue) retire(results []nd.Result, end uint64) (count int) {
	number := w.Retired
	for ; number != end && uint(count) < uint(len(results)); number++ {
		r := w.At(number)
		if !isSilent(r) {
			result := &results[count]
			result.Status, result.RequestType = r.Status, r.Op.ResultType()
			result.BytesTransferred, result.Immediate = r.Received, r.Immediate
			result.QueuePairContext, result.RequestContext = w.context, r.Context
			count++
		}
		r.Context = nil
	}
	cpu.Publish(&w.Retired, number)
	return count
}

// retireSilent frees the slots of the oldest requests, as far as they have succeeded in
// silence. The locks of the pair and of the completion queue are held.
func (w *workQueue) retireSilent() {
	if w.waiting > 0 {
		return
	}
	number := w.Retired
	for ; number != w.Done && isSilent(w.At(number)); number++ {
		w.At(number).Context = nil
	}
	cpu.Publish(&w.Retired, number)
}

// cancelOutstanding makes every request done. The provider has let go of them.
func (w *workQueue) cancelOutstanding() {
	end := w.next()
	for ; w.Done != end; w.Done++ {
		if r := w.At(w.Done); r.Status == nd.Success || r.Status == nd.Canceled || w.hasCause {
			r.Fail(nd.Canceled)
		} else {
			w.hasCause = true
		}
	}
	w.Posted, w.Started, w.held = end, end, 0
}
