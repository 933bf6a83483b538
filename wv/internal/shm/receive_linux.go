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
	budget   int
	passEnd  uint64
	position cpu.Hint // of the next record
	told     cpu.Hint // what the peer can know of that without a look at taken
}

func (r *reader) hasRecord() bool {
	position := uint64(r.position.Load())
	_, isThere := r.ring.at(position).load(position)
	return isThere
}

// Poll implements soft.Link.
func (l *link) Poll() (moved bool) {
	l.idlePolls.Store(0)
	in, first := &l.readers[requests], l.readers[requests].position.Load()
	l.takesTurns = false
	if l.readers[responses].hasRecord() || l.awaitsReady || l.Responder.IsRefusing() {
		moved = l.consumeBoth()
	} else {
		l.consume(in)
	}
	if !l.takesTurns || off&xRide != 0 {
		l.publishAck(in)
	}
	if position := in.position.Load(); position != first {
		moved, l.hasSent = true, false
		cpu.Sync()
		atomic.StoreUint64(&l.mine.taken, uint64(position))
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
		l.transmitResponses()
		moved = moved || l.budget < transmitBudget
	}
	return moved
}

// consumeBoth takes the responses, and then the requests if that is allowed.
func (l *link) consumeBoth() (tookResponses bool) {
	if r := &l.readers[responses]; r.hasRecord() {
		l.consume(r)
		tookResponses = true
		l.publishAck(r)
		l.announce(newAcks)
	}
	if r := &l.readers[requests]; r.hasRecord() && !l.Responder.IsRefusing() && !l.Ending.Begun() {
		l.establish() // A request may overtake packetReady, and shows as much.
		l.consume(r)
	}
	return tookResponses
}

// consume acts on the records of one stream.
func (l *link) consume(r *reader) {
	r.budget, r.passEnd = bytesPerAck, uint64(r.position.Load())+ringSize
	for {
		position := uint64(r.position.Load())
		rec := r.ring.at(position)
		h, isThere := rec.load(position)
		if !isThere {
			if off&xCaughtUp == 0 && r.budget < bytesPerAck && position+ringSize-r.passEnd < maxCaughtUp {
				l.hasCaughtUp.Store(1)
			}
			return
		}
		cpu.Sync()
		if w, ack := &l.writers[requests], rec.ack; ack > uint64(w.acked.Load()) && !l.acknowledge(w, ack) {
			return
		}
		var size uint64
		if h&kindMask == 0 && r.stream == requests {
			var start uint64
			start, size = layOut(lineSize-bodySize, h.length())
			if position%ringSize+size > ringSize {
				l.misplaced(h)
				return
			}
			receive := l.OldestReceive()
			if !l.Fits(receive, h.length()) {
				if receive = l.Receiver.Next(h.length()); receive == nil {
					return
				}
			}
			if sglist.Scatter(rec.bytes(start, h.length()), receive.SGList, h.copyMode()); h.isLast() {
				l.Receiver.Filled(receive, h.length(), h&solicitedFlag != 0)
			} else {
				l.Receiver.Placed(receive, h.length())
			}
		} else if size = l.takeOther(r, h, rec); size == 0 {
			return
		}
		if off&xReplyWait == 0 {
			r.lastSize.Store(int64(size))
		}
		r.position.Add(int64(size))
		if h&(wrapFlag|loneFlag) != 0 {
			if h&wrapFlag != 0 {
				r.position.Store(int64(nextLap(uint64(r.position.Load()))))
			}
			// After a lone record, a look for the next would be a cache miss on the way of its result.
			if h&(loneFlag|lastFlag) == loneFlag|lastFlag && l.isPolled && !l.hungUp {
				l.takesTurns = l.hasSent
				return
			}
		}
		if r.budget -= int(size) + recordCost; r.budget <= 0 && !l.goesOn(r, size) {
			return
		}
	}
}

const recordCost = bytesPerAck / recordsPerPass

func (l *link) goesOn(r *reader, size uint64) bool {
	l.publishAck(r)
	r.budget = bytesPerAck
	return uint64(r.position.Load()) < r.passEnd && (size > recordCost || l.hungUp)
}

func (l *link) misplaced(h header) {
	l.malformed("a record of kind %d is in the wrong ring, or its %d bytes do not fit", h.kind(), h.length())
}

// takeOther acts on a record of anything but a Send. It returns its size, or 0 if it is not done with.
func (l *link) takeOther(r *reader, h header, rec *record) uint64 {
	start, size := layOut(h.kind().dataOffset(), h.length())
	if uint64(r.position.Load())%ringSize+size > ringSize || (h.kind() == kindResponse) != (r.stream == responses) {
		l.misplaced(h)
		return 0
	}
	if !l.serve(h, rec, rec.bytes(start, h.length())) {
		return 0
	}
	return size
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
	s := &l.Requester
	r := s.NextResponse(s.ResponseOffset(), len(data), h.isLast())
	if r == nil {
		return false
	}
	if sglist.Scatter(data, r.SGList, h.copyMode()); h.isLast() {
		l.answered++
		s.Answered(r)
	} else {
		s.Placed(r, len(data))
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
	mode := sglist.Mode(h & uncachedFlag / (uncachedFlag / header(sglist.Uncached)))
	if off&xPrefetchCopy != 0 {
		return mode
	}
	return mode | sglist.Prefetch
}
