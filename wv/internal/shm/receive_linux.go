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
	stream   stream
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
	if l.passive && !l.handshake.Established() {
		if !l.readers[requests].hasRecord() {
			return l.finishReceive(false)
		}
		l.noteRequest()
	}
	moved = l.readers[responses].hasRecord() && l.consume(&l.readers[responses])
	moved = !l.pair.Ended() && l.consume(&l.readers[requests]) || moved
	if moved && l.peerSleepsFor(newAcks) {
		l.wakePeer()
	}
	if !moved || l.needsAcks() || l.hungUp {
		return l.finishReceive(moved)
	}
	return true
}

// needsAcks reports whether a pass that has taken records must still look at the peer's
// consumed. Silent requests count too, or a full queue of them would seem to stay full.
func (l *ringLink) needsAcks() bool {
	return l.writers[requests].hasUnacked() || l.writers[responses].awaitsAcks()
}

func (l *ringLink) finishReceive(moved bool) bool {
	if (!moved || l.needsAcks() || l.hungUp) && l.readAcks() {
		l.reply.takesTurns, moved = false, true
	}
	if l.hungUp {
		l.peerEnded(farewell(l.peer.farewell.Load()))
	}
	return moved
}

// consume acts on the records of one stream, and reports whether it was done with any.
func (l *ringLink) consume(r *reader) bool {
	passStart, recordsLeft := uint64(r.position.Load()), recordsPerPass
	if l.hungUp { // this pass is the last
		recordsLeft = ringSize / lineSize
	}
	if l.reply.isDue() {
		l.reply.await(&l.readers[requests])
	}
	for ; recordsLeft > 0; recordsLeft-- {
		position := uint64(r.position.Load())
		rec := r.ring.at(position)
		h := rec.load()
		if !h.isAt(position) {
			if position-passStart-1 < maxCaughtUp {
				l.hasCaughtUp.Store(1)
			}
			break
		}
		cpu.Sync()
		if ack := rec.ack; ack > uint64(l.writers[requests].acked.Load()) {
			l.reply.takesTurns = true
			if !l.acknowledge(&l.writers[requests], ack) {
				break
			}
		}
		if h.kind() == kindSend {
			start, size := layOut(kindSend.dataOffset(), h.length())
			r.lastSize = size
			if position%ringSize+size > ringSize || r.stream != requests {
				l.misplaced(r, h)
				break
			}
			if !l.pair.DeliverSend(rec.bytes(start, h.length()), h.copyMode(), h&lastFlag != 0, h&solicitedFlag != 0) {
				break
			}
		} else if !l.takeRDMA(r, rec, h) {
			break
		}
		next := position + r.lastSize
		if h&wrapFlag != 0 {
			next = nextLap(next)
		}
		r.position.Store(int64(next))
		if next^position >= bytesPerAck {
			l.publishConsumed(r)
			if next-passStart >= ringSize {
				break
			}
		}
		// After a lone record, a look for the next would be a cache miss on the way of its result.
		if h&loneFlag != 0 && l.isPolled && !l.hungUp {
			break
		}
	}
	if uint64(r.position.Load()) == passStart {
		return false
	}
	l.publishConsumed(r)
	return true
}

func (l *ringLink) takeRDMA(r *reader, rec *record, h header) bool {
	start, size := layOut(h.kind().dataOffset(), h.length())
	r.lastSize = size
	if uint64(r.position.Load())%ringSize+size > ringSize || (h.kind() == kindResponse) != (r.stream == responses) {
		l.misplaced(r, h)
		return false
	}
	return l.placeRDMA(h, &rec.body, rec.bytes(start, h.length()))
}

func (l *ringLink) misplaced(r *reader, h header) {
	l.malformed("a record of kind %d at %d is in the wrong ring, or its %d bytes do not fit", h.kind(), r.position.Load()%ringSize, h.length())
}

func (l *ringLink) publishConsumed(r *reader) {
	cpu.Sync()
	cpu.Publish(r.consumed, uint64(r.position.Load()))
}
