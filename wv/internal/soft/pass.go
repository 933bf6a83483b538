package soft

import "github.com/netdirect-go/netdirect/wv"

// PostSend implements wv.QueuePair.
func (q *QueuePair) PostSend() {
	defer q.guard.recoverFault()
	q.guard.enter()
	q.link.Transmit(true)
	if q.guard.leave(); q.parts.Ending.begun {
		q.finish()
	} else if !q.polled.Load() { // or else the next poll reports what is done, together with what follows
		q.report(nil)
		q.sleepUnlessPolled(true)
	}
}

// PostReceive implements wv.QueuePair. It is called only while a Send waits.
func (q *QueuePair) PostReceive() { q.requestPass() }

// CollectSilent implements wv.QueuePair.
func (q *QueuePair) CollectSilent() { q.Serve(nil) }

// pass receives and transmits, on a pair that is linked. Poll may be nil.
func (q *QueuePair) pass(poll *wv.Poll) (moved bool) {
	defer q.guard.recoverFault()
	if q.again.Load() {
		q.again.Store(false)
	}
	q.parts.Receiver.isWaiting = false
	q.guard.enter()
	moved = q.link.Poll()
	if q.guard.leave(); !q.receives.SkipPostReceive && !q.parts.Receiver.isWaiting {
		q.parts.Receiver.stopWaiting()
	}
	if moved {
		q.active.Store(1)
	}
	if q.parts.Ending.begun {
		q.finish()
	} else {
		q.report(poll)
	}
	return moved
}

// reportPosts gives a poll the results of the requests that their posts have completed.
func (q *QueuePair) reportPosts(poll *wv.Poll) (moved bool) {
	if !q.mu.TryLock() {
		return false
	}
	if moved = q.polled.Load(); moved {
		q.active.Store(1)
		q.report(poll)
	}
	q.mu.Unlock()
	return moved
}

func (q *QueuePair) report(poll *wv.Poll) {
	q.parts.Requester.hasProgressed.Store(0)
	q.owner.Completed(poll)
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
	if q.parts.Ending.begun {
		q.finish()
		return
	}
	moved := q.pass(nil)
	if moved && q.state == linked {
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
