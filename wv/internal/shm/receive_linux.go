package shm

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// A pass takes at most this many records of a ring, so that results and
	// acknowledgements flow while the peer goes on sending.
	recordsPerPass = 32
	// Within a pass, the peer gets its room back in parts of this size, a power of two.
	bytesPerAck = 32 << 10
)

// A reader consumes one of the peer's rings. Its positions change only under the lock.
type reader struct {
	ring     *ring
	stream   stream
	lastSize cpu.Hint
	position cpu.Hint // of the next record
	told     cpu.Hint // what the peer can know of that without a look at taken
}

func (r *reader) hasRecord() bool {
	position := uint64(r.position.Load())
	return r.ring.at(position).load().isAt(position)
}

// Poll implements soft.Link.
func (l *link) Poll() (moved bool) {
	l.idlePolls.Store(0)
	count := 0
	if l.readers[responses].hasRecord() {
		moved = l.consumeResponses()
	}
	if !l.Responder.IsRefusing() && !l.Ending.Begun() {
		count = l.consume(&l.readers[requests])
	}
	// A reply is likely to one message, if this side has sent since the last.
	if l.takesTurns = count == 1 && l.hasSent; !l.takesTurns || off&xRide != 0 {
		l.publishAck(&l.readers[requests])
	}
	if count > 0 {
		moved, l.hasSent = true, false
		cpu.Sync()
		atomic.StoreUint64(&l.mine.taken, uint64(l.readers[requests].position.Load()))
		if events(l.peer.asleep.Load())&newAcks != 0 {
			l.wakePeer()
		}
	}
	if l.writers[requests].hasUnacked() || l.hungUp || l.Requester.HasWaiting() || l.Responder.HasResponses() {
		return l.finishPoll(moved)
	}
	return moved
}

// finishPoll is for a link with something under way, or at its end.
func (l *link) finishPoll(moved bool) bool {
	moved = l.readAck(&l.writers[requests], !moved || l.hungUp) || moved
	if w := &l.writers[responses]; w.awaitsAcks() {
		moved = l.readAck(w, false) || moved
	}
	if l.hungUp {
		l.peerEnded(farewell(l.peer.farewell.Load()))
	} else if (l.Requester.HasWaiting() || l.Responder.HasResponses()) && !l.Ending.Begun() {
		l.Transmit(false)
		moved = moved || l.budget < transmitBudget
	}
	return moved
}

func (l *link) consumeResponses() (moved bool) {
	r := &l.readers[responses]
	moved = l.consume(r) > 0
	l.publishAck(r)
	l.announce(newAcks)
	return moved
}

// consume acts on the records of one stream, and returns how many it was done with.
func (l *link) consume(r *reader) (count int) {
	first := uint64(r.position.Load())
	for {
		position := uint64(r.position.Load())
		rec := r.ring.at(position)
		h := rec.load()
		if !h.isAt(position) {
			if off&xCaughtUp == 0 && position-first-1 < maxCaughtUp {
				l.hasCaughtUp.Store(1)
			}
			return count
		}
		cpu.Sync()
		if l.awaitsReady { // A request may overtake packetReady, and shows as much.
			l.establish()
		}
		if w, ack := &l.writers[requests], rec.ack; ack > uint64(w.acked.Load()) && !l.acknowledge(w, ack) {
			return count
		}
		start, size := layOut(h.kind().dataOffset(), h.length())
		if position%ringSize+size > ringSize {
			l.malformed("a record at %d has %d bytes, which do not fit", position%ringSize, h.length())
			return count
		}
		next := position + size
		if h&wrapFlag != 0 {
			next = nextLap(next)
		}
		if off&xReplyWait == 0 {
			r.lastSize.Store(int64(size))
		}
		if data := rec.bytes(start, h.length()); h.kind() == kindSend && r.stream == requests {
			receive := l.Receiver.Oldest()
			if !l.Receiver.Fits(receive, len(data)) {
				if receive = l.Receiver.Next(len(data)); receive == nil {
					return count
				}
			}
			offset := l.Receiver.Offset
			l.Receiver.Offset += len(data)
			if sglist.Scatter(data, receive.SGList, offset, h.copyMode()); h.isLast() {
				l.Receiver.Filled(receive, h&solicitedFlag != 0)
			}
		} else if !l.serve(r.stream, h, rec, data) {
			return count
		}
		isAckDue := next^uint64(r.position.Load()) >= bytesPerAck
		r.position.Store(int64(next))
		count++
		if isAckDue {
			if l.publishAck(r); next-first >= ringSize {
				return count
			}
		}
		// After a lone record, a look for the next would be a cache miss on the way of its result.
		if (count >= recordsPerPass || h&loneFlag != 0 && l.isPolled) && !l.hungUp { // or else this pass is the last
			return count
		}
	}
}

// serve acts on a fragment of anything but a Send, and reports whether it is done with.
func (l *link) serve(s stream, h header, rec *record, data []byte) bool {
	if (h.kind() == kindResponse) != (s == responses) {
		l.malformed("a record of kind %d is in the wrong ring", h.kind())
		return false
	}
	switch h.kind() {
	case kindResponse:
		return l.placeResponse(h, data)
	case kindWrite:
		return l.placeWrite(h, rec.target(), data)
	case kindWriteWithImmediate:
		if h.isLast() && !l.Receiver.HasReceive() || !l.placeWrite(h, rec.target(), data) {
			return false
		}
		if h.isLast() {
			value, length := rec.immediate()
			l.Receiver.Immediate(value, length, h&solicitedFlag != 0)
		}
		return true
	case kindRead, kindFetchAndAdd, kindCompareAndSwap:
		return l.serveFetch(h.kind(), rec)
	}
	l.malformed("a fragment has the unknown kind %d", h.kind())
	return false
}

func (l *link) placeResponse(h header, data []byte) bool {
	s := l.Requester
	r := s.NextResponse(uint64(s.ResponseOffset), len(data), h.isLast())
	if r == nil {
		return false
	}
	sglist.Scatter(data, r.SGList, s.ResponseOffset, h.copyMode())
	if s.ResponseOffset += len(data); h.isLast() {
		l.answered++
		s.Answered()
	}
	return true
}

// placeWrite checks all that is left of the Write, so one that is refused changes nothing.
func (l *link) placeWrite(h header, target soft.Target, data []byte) bool {
	if len(data) > target.Length {
		l.malformed("a fragment of %d bytes belongs to a Write with %d left", len(data), target.Length)
		return false
	}
	memory, ok := l.Responder.NextWrite(target)
	if !ok {
		return false
	}
	sglist.Copy(memory, data, h.copyMode())
	l.Responder.Written(len(data), h.isLast())
	if h.isLast() {
		l.lend(target.Key)
	}
	return true
}

// serveFetch leaves a Read that is invalid in the ring. Were it acknowledged, the peer
// would go on to copy directly.
func (l *link) serveFetch(k kind, rec *record) (ok bool) {
	target := rec.target()
	l.fetches++
	if k == kindRead {
		ok = l.Responder.QueueRead(soft.Response{Source: target, Number: l.fetches}, false)
	} else {
		a := soft.Atomic{Op: wv.OpFetchAndAdd, Operands: rec.operands()}
		if k == kindCompareAndSwap {
			a.Op = wv.OpCompareAndSwap
		}
		ok = l.Responder.ServeAtomic(&a, target.Address, target.Key, l.fetches)
	}
	if ok {
		l.lend(target.Key)
	}
	return ok
}

func (h header) copyMode() sglist.Mode {
	if h&uncachedFlag != 0 {
		return sglist.Uncached
	}
	if off&xPrefetchCopy != 0 {
		return 0
	}
	return sglist.Prefetch
}
