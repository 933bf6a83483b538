package shm

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
)

// A request and its answer, each of one slot, take soft's express.

// SendLone implements soft.Link.
func (l *link) SendLone(data []byte, flags nd.OpFlags) bool {
	t := &l.tx
	s, cut := &t.ring[t.produced%slotCount], &l.mine.shortcut
	if len(data) > len(s.body) || t.produced-t.reclaimed == slotCount || l.peer.farewell.Load() != 0 {
		return false
	}
	h := l.number(sendHeader(flags)|lastFlag|header(len(data))<<lengthShift, true)
	if len(data) <= len(cut.body) && t.cut <= t.acked && mayCut(t.announced) {
		cut.header, t.cut = uint64(h), t.produced
		cpu.CopySmall(cut.body[:], data)
		cpu.Sync()
		cpu.Publish(&cut.number, t.produced)
	} else {
		cpu.CopySmall(s.body[:], data)
		cpu.Sync()
		cpu.Publish(&s.header, uint64(h))
	}
	t.announced = t.produced
	if flags&nd.OpSilentSuccess == 0 {
		t.awaited = t.produced
	}
	return true
}

// AfterSendLone implements soft.Link. A Send that follows one arrival is taken
// to be part of an exchange.
func (l *link) AfterSendLone() {
	t := &l.tx
	exchanging := l.rx.consumed == t.heard+1
	if t.awaited > t.reclaimed || t.isFilling(l.pair.Depth()) { // silent Sends cost less to retire many at a time
		l.afterSending()
	}
	t.heard = l.rx.consumed
	l.tellOfSlots()
	if exchanging {
		l.answer.expect()
	}
}

// ReceiveExpress implements soft.Link. An awaited acknowledgement goes the general
// way, so that a request's result comes before its answer's.
func (l *link) ReceiveExpress(sink []byte) (filled int, needsPass bool) {
	if l.awaitedAck.Load() != 0 || !l.handshake.Established() {
		return 0, true
	}
	r := &l.rx
	due := l.answer.isDue()
	if due && !l.answer.await(r) {
		return 0, false
	}
	s, h := r.next()
	if s == nil || !h.isPlainSend() || h.further() > 0 || h.length() > len(sink) || l.tx.heard != r.consumed {
		return l.receiveRun()
	}
	cpu.Sync()
	cpu.CopySmall(sink, s.body[:h.length()])
	l.pair.Filled(h.length())
	l.tx.noteAck(h)
	r.consumed, r.messages = r.consumed+1, r.messages+1
	if l.acknowledge(); due {
		// Not sooner, or the peer's next look takes the line back before it is written.
		cpu.WillWrite(&l.mine.shortcut)
	}
	return 1, false
}

func (l *link) receiveRun() (filled int, needsPass bool) {
	before := l.rx.consumed
	if filled = l.takeWholeSends(slotsPerPass); l.rx.consumed != before {
		l.acknowledge()
	}
	if filled > 1 {
		if s, h := l.rx.next(); s != nil { // the next batch can travel while the program sees to this one
			l.rx.fetchAhead(h)
		}
	}
	return filled, true
}
