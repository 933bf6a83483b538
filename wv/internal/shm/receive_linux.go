package shm

import (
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
	if in := &l.readers[responses]; in.hasRecord() && l.consume(in) > 0 {
		l.publishAck(in)
		moved = true
	}
	in, count := &l.readers[requests], 0
	if in.hasRecord() && !l.Ending.Begun() && !l.Responder.IsRefusing() {
		if l.awaitsReady { // A request may overtake packetReady, and shows as much.
			l.establish()
		}
		count = l.consume(in)
		cpu.Sync()
		cpu.Publish(&l.mine.taken, uint64(in.position.Load()))
	}
	// A reply is likely to one message, if this side has sent since the last.
	l.takesTurns = count == 1 && l.hasSent
	if !l.takesTurns || off&xRide != 0 {
		l.publishAck(in)
	}
	if count > 0 {
		moved, l.hasSent = true, false
	}
	if moved {
		l.announce(newAcks)
	}
	if w := &l.writers[requests]; w.hasUnacked() {
		moved = l.readAck(w, !moved || l.hungUp) || moved
	}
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

// consume acts on the records of one stream, and returns how many it was done with.
func (l *link) consume(r *reader) (count int) {
	first, limit := uint64(r.position.Load()), recordsPerPass
	if l.hungUp { // this pass is the last
		limit = ringSize / lineSize
	}
	for position := first; count < limit; {
		rec := r.ring.at(position)
		h := rec.load()
		if !h.isAt(position) {
			if position-first-1 < maxCaughtUp && off&xCaughtUp == 0 {
				l.hasCaughtUp.Store(1)
			}
			break
		}
		cpu.Sync()
		if w, ack := &l.writers[requests], rec.ack; ack > uint64(w.acked.Load()) && !l.acknowledge(w, ack) {
			break
		}
		start, size := layOut(h.kind(), h.length())
		if position%ringSize+size > ringSize || (h.kind() == kindResponse) != (r.stream == responses) {
			l.malformed("a record of kind %d at %d is in the wrong ring, or its %d bytes do not fit", h.kind(), position%ringSize, h.length())
			break
		}
		r.lastSize.Store(int64(size))
		data := rec.bytes(start, h.length())
		if h.kind() == kindSend && !l.placeSend(h, data) || h.kind() != kindSend && !l.serve(h, rec, data) {
			break
		}
		next := position + size
		if h&wrapFlag != 0 {
			next = nextLap(next)
		}
		r.position.Store(int64(next))
		count++
		if next^position >= bytesPerAck {
			if l.publishAck(r); next-first >= ringSize {
				break
			}
		}
		// After a lone record, a look for the next would be a cache miss on the way of its result.
		if h&loneFlag != 0 && l.isPolled && !l.hungUp {
			break
		}
		position = next
	}
	return count
}

func (l *link) placeSend(h header, data []byte) bool {
	v := l.Receiver
	r := v.Next(len(data))
	if r == nil {
		return false
	}
	sglist.Scatter(data, r.SGList, v.Offset, h.copyMode())
	if v.Offset += len(data); h.isLast() {
		v.Filled(r, h&solicitedFlag != 0)
	}
	return true
}

// serve acts on a fragment of anything but a Send, and reports whether it is done with.
func (l *link) serve(h header, rec *record, data []byte) bool {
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
