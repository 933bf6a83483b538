package queue

import (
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
	next     uint64 // the number of the next request; those from Posted up to it are held back
	reported uint64 // Done, when the results were last taken or announced
	waiting  int    // results that are announced and not taken; guarded by cq's lock

	cq  *CompletionQueue
	srq *SharedReceiveQueue // may be nil

	chained  bool // cq knows that the pair may hold a deferred chain
	hasCause bool // a result has said why the connection ended, as only one may

	foundFull uint64 // counts the posts that found no room
}

// init makes the slots, whose results all have the pair's context.
func (w *workQueue) init(slots, maxSge int, context any) {
	w.Init(slots, maxSge)
	for i := range uint64(w.Size()) {
		w.At(i).QueuePairContext = context
	}
}

func (w *workQueue) oldest() uint64 { return cpu.Observe(&w.Retired) }

func (w *workQueue) isFull() bool { return w.next-cpu.Observe(&w.Retired) >= w.depth }

func isSilent(r *wv.Request) bool { return r.Flags&nd.OpSilentSuccess != 0 }

// moveResult gives the program the result of a request. The slot keeps no context, so that the
// garbage collector may have that.
func moveResult(to *nd.Result, r *wv.Request) {
	to.Status, to.BytesTransferred, to.RequestType, to.Immediate = r.Status, r.BytesTransferred, r.RequestType, r.Immediate
	to.QueuePairContext, to.RequestContext, r.RequestContext = r.QueuePairContext, r.RequestContext, nil
}

// report deals with the requests that are newly done, of which there is at least one. Their results
// go straight to the poll if that may have them, and the rest are announced to the completion queue.
func (w *workQueue) report(poll *wv.Poll) {
	// With such room none of w's results are announced, so no other poll is moving Retired.
	if poll == nil || poll.QueueID != w.cq.id || w.Done-w.reported > cpu.Observe(&w.cq.directRoom) {
		w.cq.announce(w)
		return
	}
	number, results, count := w.Retired, poll.Results, poll.Count
	for {
		if r := w.At(number); isSilent(r) {
			r.RequestContext = nil
		} else if uint(count) < uint(len(results)) {
			moveResult(&results[count], r)
			count++
		} else {
			break
		}
		if number++; number == w.Done {
			break
		}
	}
	if w.srq != nil {
		w.srq.taken.addDelivered(&w.WorkQueue, number-w.Retired)
	}
	poll.Count, w.reported = count, number
	if cpu.Publish(&w.Retired, number); number != w.Done {
		w.cq.announce(w)
	}
}

// takeOldest fills results with the oldest ones, of which there are enough, and frees the slots up to there.
func (w *workQueue) takeOldest(results []nd.Result) {
	number := w.Retired
	for i := 0; i < len(results); number++ {
		if r := w.At(number); isSilent(r) {
			r.RequestContext = nil
		} else {
			moveResult(&results[i], r)
			i++
		}
	}
	cpu.Publish(&w.Retired, number)
}

// retireSilent frees the slots of the oldest requests, as far as they have succeeded in
// silence. The locks of the pair and of the completion queue are held.
func (w *workQueue) retireSilent() {
	if w.waiting > 0 {
		return
	}
	number := w.Retired
	for ; number != w.Done && isSilent(w.At(number)); number++ {
		w.At(number).RequestContext = nil
	}
	cpu.Publish(&w.Retired, number)
}

// cancelOutstanding makes every request done. The provider has let go of them.
func (w *workQueue) cancelOutstanding() {
	end := max(w.next, w.Posted) // an SRQ moves only the latter
	for ; w.Done != end; w.Done++ {
		if r := w.At(w.Done); r.Status == nd.Success || r.Status == nd.Canceled || w.hasCause {
			r.Fail(nd.Canceled)
		} else {
			w.hasCause = true
		}
	}
	w.Posted, w.Started = end, end
}
