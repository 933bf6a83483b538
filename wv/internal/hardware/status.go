package hardware

import "github.com/netdirect-go/netdirect/wv"

// Refresh implements wv.QueuePairInspector. No lock is held.
func (q *QueuePair) Refresh() {
	q.sendCQ.Deliver()
	if q.receiveCQ != q.sendCQ {
		q.receiveCQ.Deliver()
	}
}

// Status implements wv.QueuePairInspector, except for the queue pair's number.
func (q *QueuePair) Status() wv.QueuePairStatus {
	if q.HasEnded() {
		return wv.QueuePairStatus{}
	}
	return wv.QueuePairStatus{
		LacksRoom:   q.awaitsRoom,
		OwesNothing: q.covered <= q.Sends.Done && !q.CanStart() && !q.markerWanted,
	}
}
