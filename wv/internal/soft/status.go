package soft

import (
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
)

// A Backlog is what a link tells of its way to the peer.
type Backlog struct {
	// Taken grows with each part of a request that the socket or the peer takes.
	Taken uint64
	// IsFull says that a request or a response waits for room.
	IsFull bool
	// IsAllTaken says that every request that has started is with the peer, even if the
	// link has not acknowledged it to the Requester.
	IsAllTaken bool
}

// Refresh implements wv.QueuePairInspector. Passes run without polls, so it has nothing to do.
func (q *QueuePair) Refresh() {}

// Status implements wv.QueuePairInspector.
func (q *QueuePair) Status() wv.QueuePairStatus {
	status := wv.QueuePairStatus{SeesLateReceives: true}
	if q.link == nil {
		return status
	}
	s, v := &q.parts.Requester, &q.parts.Receiver
	if status.LateReceives = v.late; q.state == ended {
		return status
	}
	backlog := q.link.Backlog()
	status.LacksRoom, status.Sent, status.Fetched = backlog.IsFull, backlog.Taken, s.ResponseOffset()
	status.OwesNothing = backlog.IsAllTaken && s.reads == 0 && !s.HasWaiting()
	if v.isWaiting {
		status.LacksReceive, status.LacksReceiveFor = true, spin.Now()-v.waitingSince
	}
	return status
}
