package shm

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

const (
	// A pass takes at most this many records of a ring, so that results and
	// acknowledgements flow while the peer goes on sending.
	recordsPerPass = 32
	// Within a pass, the peer gets its room back in parts of this size, a power of two.
	bytesPerAck = 32 << 10
)

// A reader consumes one of the peer's rings.
type reader struct {
	ring        *ring
	passStart   uint64   // the position at which the present pass began
	recordsLeft int      // that it may still take
	lastSize    uint64   // of a record
	consumed    *uint64  // where the peer learns the position
	position    cpu.Hint // of the next record; changes only under the lock
}

func (r *reader) hasRecord() bool {
	position := uint64(r.position.Load())
	return r.ring.at(position).load().isAt(position)
}

// Receive implements soft.Link.
func (l *ringLink) Receive() (moved bool) {
	moved = l.readers[responses].hasRecord() && l.consume(responses)
	moved = !l.pair.Ended() && l.consume(requests) || moved
	if !moved || l.needsAcks() || l.hungUp || !l.handshake.Established() {
		return l.finishReceive(moved)
	}
	l.announce()
	return true
}

// needsAcks reports whether a pass that has taken records must still look at the peer's
// consumed. Silent requests count too, or a full queue of them would seem to stay full.
func (l *ringLink) needsAcks() bool {
	return l.pair.HasUnacked() || l.writers[responses].awaitsAcks() || l.writers[requests].awaitsAcks()
}

func (l *ringLink) finishReceive(moved bool) bool {
	if moved && l.passive {
		l.handshake.Establish()
	}
	if (!moved || l.needsAcks() || l.hungUp) && l.readAcks() {
		l.reply.takesTurns, moved = false, true
	}
	l.announce()
	if l.hungUp {
		l.peerEnded(farewell(l.peer.farewell.Load()))
	}
	return moved
}

// consume takes records of one stream, and reports whether it was done with any.
func (l *ringLink) consume(s stream) bool {
	r := &l.readers[s%2]
	r.passStart, r.recordsLeft = uint64(r.position.Load()), recordsPerPass
	if l.hungUp { // this pass is the last
		r.recordsLeft = ringSize / lineSize
	}
	if l.reply.isDue() {
		l.reply.await(&l.readers[requests])
	}
	for l.take(r) { //nolint:revive // take does the work
	}
	if uint64(r.position.Load()) == r.passStart {
		return false
	}
	l.publishConsumed(r)
	return true
}

// take acts on the next record of r, and reports whether the pass should look for another.
func (l *ringLink) take(r *reader) bool {
	position := uint64(r.position.Load())
	rec := r.ring.at(position)
	h := rec.load()
	if !h.isAt(position) {
		if position-r.passStart-1 < maxCaughtUp {
			l.hasCaughtUp.Store(1)
		}
		return false
	}
	cpu.Sync()
	if ack := rec.ack; ack > uint64(l.writers[requests].acked.Load()) {
		l.reply.takesTurns = true
		if !l.acknowledge(requests, ack) {
			return false
		}
	}
	k, length := h.kind(), uint64(h.length())
	from, size := k.dataOffset(), uint64(lineSize)
	if from+length > lineSize {
		from, size = lineSize, recordSize(length)
	}
	from += position % ringSize
	to := from + length
	if to > ringSize || from > to || (k == kindResponse) != (r == &l.readers[responses]) {
		l.malformed("a record of kind %d at %d is in the wrong ring, or its %d bytes do not fit", k, position%ringSize, length)
		return false
	}
	r.lastSize = size
	if k == kindSend {
		if !l.pair.DeliverSend(r.ring[from:to:to], h.copyMode(), h&lastFlag != 0, h&solicitedFlag != 0) {
			return false
		}
	} else if !l.place(h, (*[targetSize]byte)(rec.body[:]), r.ring[from:to]) {
		return false
	}
	next := position + r.lastSize
	if h&wrapFlag != 0 {
		next = nextLap(next)
	}
	r.position.Store(int64(next))
	r.recordsLeft--
	if next^position >= bytesPerAck {
		l.publishConsumed(r)
		if next-r.passStart >= ringSize {
			return false
		}
	}
	// After a lone record, a look for the next would be a cache miss on the way of its result.
	return r.recordsLeft > 0 && (h&loneFlag == 0 || !l.isPolled || l.hungUp)
}

func (l *ringLink) publishConsumed(r *reader) {
	cpu.Sync()
	cpu.Publish(r.consumed, uint64(r.position.Load()))
	l.unannounced |= newAcks
}
