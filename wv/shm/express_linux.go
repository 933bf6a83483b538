package shm

import (
	"github.com/netdirect-go/netdirect/internal/order"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A request and its reply, each of one slot, take soft's express.

// isAnswering reports whether we have sent since the last slot arrived, which
// suggests that the next one gets an answer too.
func (l *link) isAnswering() bool { return l.tx.heard == l.rx.consumed }

// SendLone implements soft.ExpressLink.
func (l *link) SendLone(r *wv.Request, data []byte) bool {
	t := &l.tx
	s := &t.ring[t.produced%slotCount]
	if len(data) > len(s.body) || t.produced-t.reclaimed == slotCount || l.peer.farewell.Load() != 0 {
		return false
	}
	h := l.number(sendHeader(r)|lastFlag|header(len(data))<<lengthShift, true)
	copy(s.body[:], data)
	order.Sync()
	order.Publish(&s.header, uint64(h))
	t.announced = t.produced
	if r.Flags&nd.OpSilentSuccess == 0 {
		t.awaited = t.produced
	}
	return true
}

// AfterSendLone implements soft.ExpressLink.
func (l *link) AfterSendLone() {
	l.tellOfSlots()
	l.afterSending()
}

// PeekLone implements soft.ExpressLink. An awaited acknowledgement goes the general
// way, so that a request's result comes before its reply's.
func (l *link) PeekLone() (data []byte, solicited, ok bool) {
	s, h := l.rx.next()
	if s == nil || !l.isAnswering() || !h.isWholeSend() || h.further() > 0 ||
		l.awaitedAck.Load() != 0 || !l.handshake.Established() {
		return nil, false, false
	}
	order.Sync()
	l.tx.noteAck(h)
	return s.body[:h.length()], h&solicitedFlag != 0, true
}

// TakeLone implements soft.ExpressLink.
func (l *link) TakeLone() {
	l.rx.consumed, l.rx.messages = l.rx.consumed+1, l.rx.messages+1
	l.acknowledge()
}
