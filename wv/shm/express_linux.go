package shm

import (
	"github.com/netdirect-go/netdirect/internal/crosscore"
	"github.com/netdirect-go/netdirect/internal/order"
	"github.com/netdirect-go/netdirect/nd"
)

// A request and its answer, each of one slot, take soft's express.

const (
	// answerLooks take about a microsecond.
	answerLooks = 2048
	// After a wait in vain, this many answers are not waited for.
	answersSkipped = 64
)

// SendLone implements soft.ExpressLink.
func (l *link) SendLone(data []byte, flags nd.OpFlags) bool {
	t := &l.tx
	s, cut := &t.ring[t.produced%slotCount], &l.mine.shortcut
	if len(data) > len(s.body) || t.produced-t.reclaimed == slotCount || l.peer.farewell.Load() != 0 {
		return false
	}
	h := l.number(sendHeader(flags)|lastFlag|header(len(data))<<lengthShift, true)
	if len(data) <= len(cut.body) && t.cut <= t.acked && mayCut(t.announced) {
		cut.header, t.cut = uint64(h), t.produced
		crosscore.CopySmall(cut.body[:], data)
		order.Sync()
		order.Publish(&cut.number, t.produced)
	} else {
		crosscore.CopySmall(s.body[:], data)
		order.Sync()
		order.Publish(&s.header, uint64(h))
	}
	t.announced = t.produced
	if flags&nd.OpSilentSuccess == 0 {
		t.awaited = t.produced
	}
	return true
}

// AfterSendLone implements soft.ExpressLink. A Send that follows one arrival is
// taken to be part of an exchange.
func (l *link) AfterSendLone() (answerDue bool) {
	t := &l.tx
	exchanging := l.rx.consumed == t.heard+1
	if t.awaited > t.reclaimed || t.isFilling(l.pair.Depth()) {
		l.afterSending()
	}
	t.heard = l.rx.consumed // silent Sends cost less to retire many at a time
	l.tellOfSlots()
	if l.rx.skippedAnswers > 0 {
		l.rx.skippedAnswers--
		return false
	}
	return exchanging && l.awaitedAck.Load() == 0
}

// mayExpress is false while an acknowledgement is awaited, so that a request's
// result comes before its answer's.
func (l *link) mayExpress() bool { return l.awaitedAck.Load() == 0 && l.handshake.Established() }

// ReceiveLone implements soft.ExpressLink.
func (l *link) ReceiveLone(sink []byte, wait bool) (length int, ok bool) {
	r := &l.rx
	if l.tx.heard != r.consumed || !l.mayExpress() {
		return 0, false
	}
	if wait {
		count, ring, cut := r.consumed, &r.ring[r.consumed%slotCount], r.shortcut
		for looks := 0; !cut.follows(count) && !ring.load().follows(count); looks++ {
			if looks == answerLooks {
				r.skippedAnswers = answersSkipped
				return 0, false
			}
		}
		crosscore.WillWrite(&l.mine.shortcut)
	}
	s, h := r.next()
	if length = h.length(); s == nil || !h.isPlainSend() || h.further() > 0 || length > len(sink) {
		return 0, false
	}
	order.Sync()
	crosscore.CopySmall(sink, s.body[:length])
	l.tx.noteAck(h)
	r.consumed, r.messages = r.consumed+1, r.messages+1
	l.acknowledge()
	return length, true
}

// ReceiveRun implements soft.ExpressLink.
func (l *link) ReceiveRun() (count int) {
	if l.mayExpress() {
		if count = l.takeWholeSends(slotsPerPass); count > 0 {
			l.acknowledge()
		}
	}
	if count > 1 {
		if s, h := l.rx.next(); s != nil { // the next batch can travel while the program sees to this one
			l.rx.fetchAhead(h)
		}
	}
	return count
}
