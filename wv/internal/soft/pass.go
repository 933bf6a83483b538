package soft

import "github.com/netdirect-go/netdirect/wv"

// PostSend implements wv.QueuePair.
func (q *QueuePair) PostSend() {
	defer q.guard.recoverFault()
	done := q.requester.queue.Done
	q.guard.enter()
	q.link.Transmit(true)
	q.guard.leave()
	switch {
	case q.ending.begun:
		q.finish()
	case !q.polled.Load():
		q.owner.Completed(nil)
		q.sleepUnlessPolled(true)
	case q.requester.queue.Done != done:
		q.unreported.Store(1)
	}
}

// PostReceive implements wv.QueuePair. A Receive starts as soon as it is posted.
func (q *QueuePair) PostReceive() {
	v := &q.receiver
	v.queue.Started++
	if v.isWaiting {
		v.waitingSince = 0
		q.requestPass()
	}
}

// CollectSilent implements wv.QueuePair.
func (q *QueuePair) CollectSilent() { q.Serve(nil) }

// poll is the turn of a polled pair in a poll of one of its completion queues.
func (q *QueuePair) poll(poll *wv.Poll) (moved bool) {
	needsPass := q.again.Load() || q.link.Ready()
	if moved = q.unreported.Load() != 0; !needsPass && !moved || !q.mu.TryLock() { // or else another caller is at it
		return false
	}
	if q.state == linked && needsPass {
		moved = q.pass() || moved
	}
	if q.state == linked {
		q.unreported.Store(0)
		q.owner.Completed(poll)
	}
	if moved {
		q.active.Store(1)
	}
	if !q.polled.Load() {
		q.sleepUnlessPolled(moved)
	}
	q.mu.Unlock()
	return moved
}

// pass receives and transmits, on a pair that is linked, and carries out any end.
func (q *QueuePair) pass() (moved bool) {
	defer q.guard.recoverFault()
	if q.again.Load() {
		q.again.Store(false)
	}
	waited := q.receiver.isWaiting
	q.receiver.isWaiting = false
	q.guard.enter()
	moved = q.link.Poll()
	q.guard.leave()
	if q.ending.begun {
		q.finish()
		return true
	}
	if waited && !q.receiver.isWaiting {
		q.receiver.stopWaiting()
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
	if q.ending.begun {
		q.finish()
		return
	}
	moved := q.pass()
	if q.state == linked {
		q.owner.Completed(nil)
	}
	if moved && q.state == linked {
		q.active.Store(1)
		if !q.polled.Load() && !q.startPolling() {
			for _, c := range q.cqs {
				c.expectEvents()
			}
		}
	}
	q.sleepUnlessPolled(moved)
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
