package soft

import (
	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/internal/order"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// For a small Send, the steps that let a message be cut anywhere cost more than
// all else. The shortcuts here do nothing unless the case is plain, and leave
// every other, and every error, to the general way.

// An ExpressLink is a Link so fast that it pays to skip the pass for a lone small Send.
type ExpressLink interface {
	Link
	// SendLone transmits data as the Send r if it can do that at once. It calls
	// nothing back; Sent follows as usual.
	SendLone(r *wv.Request, data []byte) bool
	// AfterSendLone does what SendLone put off for the sake of latency.
	AfterSendLone()
	// PeekLone returns a Send that has arrived, if it is all that needs doing.
	PeekLone() (data []byte, solicited, ok bool)
	// TakeLone passes that Send. It calls nothing back.
	TakeLone()
}

func isInlineSend(r *wv.Request) bool {
	return r.Op == wv.OpSend && r.Flags&(nd.OpInline|nd.OpReadFence) == nd.OpInline
}

func (q *QueuePair) sendExpress(r *wv.Request) bool {
	if q.express == nil || !isInlineSend(r) || r.Length == 0 || q.HasMessages() || !q.express.SendLone(r, r.SGEs[0].Buffer) {
		return false
	}
	q.emit(r)
	q.inPass = true
	q.express.AfterSendLone()
	q.endPass(true)
	q.settle()
	return true
}

// pollExpress is poll for a link that is ready.
func (q *QueuePair) pollExpress() (arrival express.Arrival, moved bool) {
	if !q.mu.TryLock() {
		return arrival, false
	}
	if q.state == linked && q.hot.Load() && !q.again.Load() && !q.HasMessages() {
		if data, solicited, ok := q.express.PeekLone(); ok {
			if r := q.PlaceWhole(data); r != nil {
				q.express.TakeLone()
				arrival = q.handover.Handover(wv.Completion{Request: r, Length: len(data), Solicited: solicited})
				moved = true
			}
			q.unpin()
		}
	}
	if !moved {
		moved = q.pass(true)
		q.settle()
	}
	q.mu.Unlock()
	return arrival, moved
}

// EmitInline is Outgoing and Emitted for an inline Send of at most limit bytes.
// It returns nil if something else is next.
func (q *QueuePair) EmitInline(limit int) *wv.Request {
	r := q.waiting.head
	if r == nil || !isInlineSend(r) || r.Length > limit || q.hasMessage || q.responseCount > 0 {
		return nil
	}
	q.waiting.head, r.Next = r.Next, nil
	q.emit(r)
	return r
}

// SentRun is Sent for count requests.
func (q *QueuePair) SentRun(count int) {
	q.unsent.head = q.handover.CompleteSends(q.unsent.head, count)
}

// ReceivedRun completes the Receives that PlaceWhole has filled since the last
// call, which must come before anything else happens to the pair.
func (q *QueuePair) ReceivedRun(count int) {
	if count > 0 {
		q.handover.CompleteReceives(count)
	}
}

// PlaceWhole is PlaceSend for a Send that is all here. It returns the Receive that
// now holds data, or nil.
func (q *QueuePair) PlaceWhole(data []byte) *wv.Request {
	r := q.receives.head
	if r == nil || q.receive != nil || q.starved || len(r.SGEs) != 1 || len(data) > r.Length {
		return nil
	}
	sge := &r.SGEs[0]
	var g *grant
	if key := wv.Key(sge.MemoryRegionToken); len(q.pins) > 0 && q.pins[0].key == key {
		g = q.pins[0].grant
	} else if g = q.hold(key); g == nil {
		return nil
	}
	if _, inside := order.Within(g.buffer, order.Address(sge.Buffer), len(sge.Buffer)); !inside || g.rights&localWrite == 0 {
		return nil
	}
	copy(sge.Buffer, data)
	q.receives.head, r.Length = r.Next, len(data)
	q.traffic.received.count(len(data))
	return r
}
