package soft

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// PostSend implements wv.QueuePair.
func (q *QueuePair) PostSend(first, last *wv.Request) {
	q.requests.append(first, last)
	if q.waiting.Request == nil {
		q.waiting.Request = first
		// Nothing but its memory can hold up a Send or Write that has no fence.
		for r := first; r != nil && (r.Op == wv.OpSend || r.Op == wv.OpWrite) && r.Flags&nd.OpReadFence == 0 &&
			(r.Flags&nd.OpInline != 0 || q.lastSource.covers(r.SGList)); r = r.Next {
			q.checked++
		}
	}
	q.mover.Transmit(first)
	// On a polled pair, the next poll takes what has completed, in one run with what follows.
	if q.waiting.Request != nil || q.state != linked || !q.polled.Load() {
		q.endPass()
		q.report()
		q.sleepUnlessPolled(true)
	}
}

// PostReceive implements wv.QueuePair.
func (q *QueuePair) PostReceive(request *wv.Request) {
	q.addReceive(request)
	if q.lacksReceive {
		q.lackingSince = 0
		q.requestPass()
	}
}

// Progress implements wv.QueuePair.
func (q *QueuePair) Progress(room int) (initiated, received *wv.Request, moved bool) {
	if q.state != linked {
		return nil, nil, false
	}
	// A pass for each few results would cost a system call, or a line of the peer's.
	moved = q.lastKept != nil && room > 0 || q.pass()
	switch {
	case q.unreported.Load() == 0:
	case room > 0 && q.lastFilled == nil && q.polled.Load():
		initiated = q.takeSome(room)
	default: // A Send's result must precede that of its answer, and only a polled pair gets another poll.
		initiated = q.takeCompleted()
	}
	if !q.polled.Load() {
		q.sleepUnlessPolled(moved)
	}
	return initiated, q.takeFilled(), moved
}

// pass receives and transmits, on a pair that is linked.
func (q *QueuePair) pass() (moved bool) {
	if q.again.Load() {
		q.again.Store(false)
	}
	lacked := q.lacksReceive
	q.lacksReceive = false
	moved = q.mover.Receive()
	if lacked && !q.lacksReceive && q.srq != nil {
		q.srq.leave(q)
	}
	if q.waiting.Request != nil || q.responseCount > 0 || q.backlog || q.state != linked {
		moved = q.state == linked && q.mover.Transmit(nil) || moved
		moved = q.endPass() || moved
	}
	if moved || q.unreported.Load() != 0 {
		q.active.Store(1)
		return true
	}
	return false
}

// endPass follows a Transmit. It runs the requests that need no link, and carries out any end.
func (q *QueuePair) endPass() (moved bool) {
	for q.waiting.Request != nil && q.runLocal() {
		q.mover.Transmit(nil)
		moved = true
	}
	if q.state == ending {
		q.finish()
		return true
	}
	return moved
}

// Serve runs a pass on behalf of an event, after before, which may be nil. No
// lock may be held. It does nothing unless the pair is connected.
func (q *QueuePair) Serve(before func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.state != linked {
		return
	}
	if before != nil {
		before()
	}
	if q.state == ending {
		q.finish()
		return
	}
	moved := q.pass()
	q.report()
	if moved && q.state == linked && !q.polled.Load() && !q.startPolling() {
		for _, c := range q.cqs {
			c.expectEvents()
		}
	}
	q.sleepUnlessPolled(moved)
}

// report hands the completed requests to the owner, who may Stop the pair meanwhile.
func (q *QueuePair) report() {
	if initiated := q.takeCompleted(); initiated != nil {
		q.owner.CompleteRun(initiated)
	}
	if received := q.takeFilled(); received != nil {
		q.owner.CompleteRun(received)
	}
}

// Stop implements wv.QueuePair.
func (q *QueuePair) Stop() {
	if q.state == linked && q.waiting.Request != nil {
		q.mover.Transmit(nil) // the posts that the link has held back
	}
	q.fail(End{}, nil, nil)
	q.endPass()
}

// finish carries out the end.
func (q *QueuePair) finish() {
	q.state = ended
	q.stopPolling()
	for _, c := range q.cqs {
		c.recent.CompareAndSwap(q, nil)
	}
	if q.link != nil {
		q.link.End(q.end)
	}
	q.report()
	if q.cause != nil {
		if nd.StatusOf(q.cause) != nd.ConnectionDisconnected {
			q.traffic.errors++
		}
		q.owner.Failed(q.cause)
	}
	if q.culprit != nil && q.culprit != q.signal {
		q.completeAs(q.culprit, nd.StatusOf(q.cause))
	}
	q.dropInbound()
	q.outbound, q.responder = outbound{}, responder{}
	q.owner.Drained()
}

// completeAs reports a request that has not succeeded.
func (q *QueuePair) completeAs(r *wv.Request, status nd.Status) {
	r.Next, r.Status = nil, status
	q.owner.CompleteRun(r)
}

// Again asks for another pass soon. It is for use within a pass, or in Sleep.
func (q *QueuePair) Again() {
	if !q.again.Load() {
		q.again.Store(true)
	}
}

// requestPass has a pass run, by a poller or a goroutine. It takes no lock.
func (q *QueuePair) requestPass() {
	q.Again()
	if !q.polled.Load() {
		q.schedule()
	}
}

func (q *QueuePair) schedule() {
	if !q.scheduled.Load() && q.scheduled.CompareAndSwap(false, true) {
		q.device.serving.Add(1)
		go q.serve()
	}
}

// sleepUnlessPolled makes sure that the pair's next pass will come. A busy one is the
// first to be polled once a program spins.
func (q *QueuePair) sleepUnlessPolled(busy bool) {
	if q.state != linked || q.polled.Load() {
		return
	}
	if busy {
		q.noteRecent()
	}
	if !q.again.Load() {
		q.link.Sleep()
	}
	if q.again.Load() {
		q.schedule()
	}
}

// needsPass is for a poller of a polled pair, and takes no lock.
func (q *QueuePair) needsPass() bool {
	return q.again.Load() || q.unreported.Load() != 0 || q.link.Ready()
}
