package soft

import (
	"github.com/netdirect-go/netdirect/nd"
)

// hasSpinner reports whether a program spins on one of the pair's completion
// queues, and nobody sleeps on either.
func (q *QueuePair) hasSpinner() (spinning bool) {
	for _, c := range q.cqs {
		if c.owner.Awaited() != nd.NotifyErrors {
			return false
		}
		spinning = spinning || c.isSpinning()
	}
	return spinning
}

// startPolling lists a sleeping pair in its completion queues, if it has a spinner
// and they have room. The lock is held.
func (q *QueuePair) startPolling() bool {
	if !q.hasSpinner() {
		return false
	}
	listed := true
	for _, c := range q.cqs {
		listed = listed && c.add(q)
	}
	if !listed || !q.hasSpinner() { // an Arm since the first look has not seen q
		q.leavePolledLists()
		return false
	}
	q.polled.Store(true)
	q.active.Store(1)
	q.link.Wake()
	q.device.watchdog.add(q)
	return true
}

// stopPolling is the reverse of startPolling. The pair must sleep or end next.
func (q *QueuePair) stopPolling() {
	if q.polled.Load() {
		q.polled.Store(false)
		q.leavePolledLists()
		q.device.watchdog.remove(q)
	}
}

func (q *QueuePair) leavePolledLists() {
	for _, c := range q.cqs {
		c.remove(q)
	}
}

// sendToSleep ends the polling of a pair, which the next spin resumes if it was busy.
func (q *QueuePair) sendToSleep(busy bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.polled.Load() {
		q.stopPolling()
		q.owner.Completed(nil)
		q.sleepUnlessPolled(busy)
	}
}

// noteRecent makes a sleeping pair the first to be polled once a program spins.
func (q *QueuePair) noteRecent() {
	for _, c := range q.cqs {
		if c.recent.Load() != q {
			c.recent.Store(q)
		}
	}
}

// HasPolledNeighbour reports whether q shares a completion queue with another polled pair.
func (q *QueuePair) HasPolledNeighbour() bool {
	return q.cqs[0].polledCount.Load() > 1 || q.cqs[len(q.cqs)-1].polledCount.Load() > 1
}
