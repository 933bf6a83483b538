package soft

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// For a small Send, the steps that let a message be cut anywhere cost more than
// all else. The shortcuts here and in run.go do nothing unless the case is plain,
// and leave every other, and every error, to the general way.

// An expressLink is the part of a Link that skips the pass for small Sends.
type expressLink interface {
	// SendLone transmits data as a Send if it can do that at once. It calls
	// nothing back; Sent follows as usual.
	SendLone(data []byte, flags nd.OpFlags) bool
	// AfterSendLone does what SendLone put off for the sake of latency.
	AfterSendLone()
	// ReceiveExpress fills Receives, either by PlaceRun or by copying a Send to
	// sink, which is the next one's, and calling Filled. It completes nothing. If it
	// has filled none, it reports whether a pass is needed instead.
	ReceiveExpress(sink []byte) (filled int, needsPass bool)
}

// SendAhead implements express.Pair.
func (q *QueuePair) SendAhead(data []byte, flags nd.OpFlags) bool {
	return !q.HasMessages() && q.link.SendLone(data, flags)
}

// SentAhead implements express.Pair.
func (q *QueuePair) SentAhead(r *wv.Request) {
	q.emit(r)
	q.inPass = true
	q.link.AfterSendLone()
	q.endPass(true)
	q.settle()
}

// pollExpress is poll for a link that is ready, or soon will be. Locking and
// checking come first, so that they do not add to the latency of an answer. If
// it has filled Receives, it leaves them to complete, and the lock held.
func (q *QueuePair) pollExpress() (filled int, moved bool) {
	if !q.mu.TryLock() {
		return 0, false
	}
	needsPass := true
	if q.state == linked && q.hot.Load() && !q.again.Load() && !q.HasMessages() && q.nextGrant() != nil {
		filled, needsPass = q.link.ReceiveExpress(q.receives.Head.SGEs[0].Buffer)
	}
	if q.unpin(); filled > 0 {
		return filled, true
	}
	if needsPass {
		moved = q.pass(true)
		q.settle()
	}
	q.mu.Unlock()
	return 0, moved
}

// Filled notes that the sink of ReceiveExpress holds a whole, unsolicited Send.
func (q *QueuePair) Filled(length int) {
	r := q.receives.Head
	q.receives.Head, r.Length = r.Next, length
	q.traffic.received.count(length)
}
