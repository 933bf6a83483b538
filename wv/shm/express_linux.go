package shm

import (
	"github.com/netdirect-go/netdirect/internal/order"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A request and its reply, each one slot in the shuttle, take soft's express.

// SendLone implements soft.ExpressLink.
func (l *link) SendLone(r *wv.Request, data []byte) bool {
	t, s := &l.tx, l.shuttle
	if !l.hasShuttle || len(data) > len(s.body) || !mayShuttle(t.produced) || t.produced-t.reclaimed == slotCount || l.peer.farewell.Load() != 0 {
		return false
	}
	h := l.number(sendHeader(r)|lastFlag|l.ourMark|header(len(data))<<lengthShift, true)
	copy(s.body[:], data)
	order.Sync()
	order.Publish(&s.header, uint64(h))
	t.announced, l.hasShuttle = t.produced, false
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
	h := l.shuttle.load()
	if l.hasShuttle || !h.shuttles(l.rx.consumed, l.peerMark) || !h.isWholeSend() || h.further() > 0 ||
		l.awaitedAck.Load() != 0 || !l.handshake.Established() {
		return nil, false, false
	}
	order.Sync()
	l.tx.noteAck(h.ack())
	return l.shuttle.body[:h.length()], h&solicitedFlag != 0, true
}

// TakeLone implements soft.ExpressLink.
func (l *link) TakeLone() {
	l.rx.consumed, l.rx.messages, l.hasShuttle = l.rx.consumed+1, l.rx.messages+1, true
	l.acknowledge()
}
