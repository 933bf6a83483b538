package shm

import "github.com/netdirect-go/netdirect/internal/base/cpu"

// The peer acknowledges slots in two ways: in its consumed, and in passing in
// each slot that it sends. The second costs no cache miss.

// isFilling reports whether silent requests must be seen to, before they fill the queue.
func (t *transmitter) isFilling(depth int) bool { return 2*t.unacked() >= depth }

// readAcks looks at the peer's consumed.
func (l *link) readAcks() {
	t := &l.tx
	consumed := l.peer.consumed.Load()
	if consumed > t.announced || consumed < t.published {
		l.malformed("the peer claims to have taken %d slots of %d", consumed, t.announced)
		return
	}
	t.published, t.acked = consumed, max(t.acked, consumed)
}

// noteAck takes the acknowledgement in a slot. That has 16 bits, and the slot may
// have waited while we sent any number, so it counts from the least that it can
// be. At worst that makes it too low.
func (t *transmitter) noteAck(h header) {
	if ack := t.leastAck + uint64(h.ack()-uint16(t.leastAck)); ack <= t.announced {
		t.leastAck, t.acked = ack, max(t.acked, ack)
	}
}

// takeAcks follows a look at the peer's ring, and reports whether requests
// completed. Silent ones can wait until the next transmission, when nobody is
// waiting for us.
func (l *link) takeAcks(hadSlots bool) bool {
	if l.awaitedAck.Load() == 0 {
		return false
	}
	if !hadSlots || l.tx.acked < l.tx.awaited {
		l.readAcks()
	}
	return l.completeAcked()
}

// reclaim makes what room it can, and reports whether it made any.
func (l *link) reclaim() bool {
	l.readAcks()
	return l.completeAcked()
}

// completeAcked frees the acknowledged slots, and reports whether there were any.
func (l *link) completeAcked() bool {
	t := &l.tx
	before := t.reclaimed
	cpu.Sync()
	if before != t.acked {
		m := t.marks[(t.acked-1)%slotCount]
		t.reclaimed, t.bulkTail = t.acked, m.bulkHead
		l.completeThrough(m.messages)
	}
	var awaited uint64
	if t.blocked || t.acked < t.awaited || t.isFilling(l.pair.Depth()) {
		awaited = t.acked + 1
	}
	if l.awaitedAck.Load() != awaited {
		l.awaitedAck.Store(awaited)
	}
	return t.reclaimed != before
}

// completeThrough completes Sends and Writes until that many are, if as many were sent.
func (l *link) completeThrough(messages uint32) {
	if count := messages - l.tx.completed; count <= l.tx.messages-l.tx.completed {
		l.tx.completed = messages
		l.pair.SentRun(int(count))
	}
}
