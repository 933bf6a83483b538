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
	ring     *ring
	lastSize uint64   // of a record
	consumed *uint64  // where the peer learns the position
	position cpu.Hint // of the next record; changes only under the lock
}

func (r *reader) hasRecord() bool {
	position := uint64(r.position.Load())
	return r.ring.at(position).load().isAt(position)
}

// Receive implements soft.Link.
func (l *ringLink) Receive() (moved bool) {
	moved = l.readers[responses].hasRecord() && l.consume(responses)
	moved = l.consume(requests) || moved
	if !moved || l.awaitsAcks() || l.hungUp || !l.handshake.Established() {
		return l.finishReceive(moved)
	}
	l.tell()
	return true
}

func (l *ringLink) finishReceive(moved bool) bool {
	if moved && l.passive {
		l.handshake.Establish()
	}
	if (!moved || l.awaitsAcks() || l.hungUp) && l.readAcks() {
		l.reply.isUsual, moved = false, true
	}
	l.tell()
	if l.hungUp {
		l.peerEnded(farewell(l.peer.farewell.Load()))
	}
	return moved
}

// consume takes records of one stream, and reports whether it was done with any.
func (l *ringLink) consume(s stream) bool {
	r := &l.readers[s%2]
	start, records := uint64(r.position.Load()), recordsPerPass
	if l.hungUp { // this pass is the last
		records = ringSize / lineSize
	}
	if l.reply.isDue() {
		l.reply.await(&l.readers[requests])
	}
	for ; records > 0; records-- {
		position := uint64(r.position.Load())
		h := r.ring.at(position).load()
		if !h.isAt(position) {
			if position != start && position-start <= maxCaughtUp {
				l.hasCaughtUp.Store(1)
			}
			break
		}
		if position-start >= ringSize || !l.take(r, h) {
			break
		}
		// A look for the next record would be a cache miss, on the way of this one's result.
		if h&loneFlag != 0 && l.isPolled && !l.hungUp {
			break
		}
	}
	if uint64(r.position.Load()) == start {
		return false
	}
	l.publishConsumed(r)
	return true
}

func (l *ringLink) publishConsumed(r *reader) {
	cpu.Sync()
	cpu.Publish(r.consumed, uint64(r.position.Load()))
	l.untold |= newAcks
}

// take acts on the next record of r, whose header is h, and reports whether it is done with.
func (l *ringLink) take(r *reader, h header) bool {
	cpu.Sync()
	position := uint64(r.position.Load())
	rec := r.ring.at(position)
	if ack := rec.ack; ack > uint64(l.writers[requests].acked.Load()) {
		l.reply.isUsual = true
		if !l.acknowledge(requests, ack) {
			return false
		}
	}
	k, length := h.kind(), uint64(h.length())
	from, next := k.dataOffset(), position+lineSize
	if from+length > lineSize {
		from, next = lineSize, position+recordSize(length)
	}
	from += position % ringSize
	r.lastSize = next - position
	if h&wrapFlag != 0 {
		next = nextLap(next)
	}
	if from+length > ringSize || (k == kindResponse) != (r == &l.readers[responses]) {
		l.malformed("a record of kind %d at %d is in the wrong ring, or its %d bytes do not fit", k, position%ringSize, length)
		return false
	}
	if !l.place(h, (*[targetSize]byte)(rec.body[:]), r.ring[from:from+length:from+length]) {
		return false
	}
	r.position.Store(int64(next))
	if next^position >= bytesPerAck {
		l.publishConsumed(r)
	}
	return true
}
