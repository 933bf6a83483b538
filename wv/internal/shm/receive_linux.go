package shm

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// A pass takes about this many records, so that results and acknowledgements flow while
	// the peer goes on sending.
	recordsPerPass = 32
	// Within a pass, the peer gets its room back in parts of this size.
	bytesPerAck = 32 << 10
)

// A reader consumes one of the peer's rings. Its positions change only under the lock.
type reader struct {
	ring     *ring
	stream   stream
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
		l.consumeRequests()
	}
	if position := in.position.Load(); position != first {
		moved, l.hasSent = true, false
		cpu.Sync()
		cpu.Publish(&l.mine.taken, uint64(position))
	}
	if !l.takesTurns || l.peer.asleep.Load() != 0 {
		l.sendAck(in)
	}
	if l.writers[requests].hasUnacked() || l.hungUp || l.Requester.HasWaiting() || l.Responder.HasResponses() {
		return l.finishPoll(moved)
	}
	return moved
}

// finishPoll is for a link with something under way, or at its end.
func (l *link) finishPoll(moved bool) bool {
	if l.hungUp {
		l.consumeRest()
	}
	moved = l.readAck(&l.writers[requests], !moved || l.hungUp) || moved
	if w := &l.writers[responses]; w.awaitsAcks() {
		moved = l.readAck(w, false) || moved
	}
	if l.hungUp && l.Receiver.OutlastsPeer() {
		l.Receiver.PeerIsGone()
	} else if l.hungUp {
		l.peerEnded(farewell(l.peer.farewell.Load()))
	} else if (l.Requester.HasWaiting() || l.Responder.HasResponses()) && !l.Ending.Begun() {
		l.Transmit(false)
		l.transmitResponses()
		moved = moved || l.budget < transmitBudget
	}
	return moved
}

// consumeRest takes all that a peer has left, which cannot lie beyond the next lap.
func (l *link) consumeRest() {
	position := &l.readers[requests].position
	for before, end := int64(-1), position.Load()+2*ringSize; position.Load() != before && position.Load() < end && !l.Ending.Begun(); {
		before = position.Load()
		l.consumeBoth()
	}
}

// consumeBoth takes the responses, and then the requests if that is allowed.
func (l *link) consumeBoth() (tookResponses bool) {
	if tookResponses = l.readers[responses].hasRecord(); tookResponses {
		l.consumeResponses()
	}
	if l.readers[requests].hasRecord() && !l.Responder.IsRefusing() && !l.Ending.Begun() {
		l.establish() // A request may overtake packetReady, and shows as much.
		l.consumeRequests()
	}
	return tookResponses
}

// consumeRequests acts on the records of the peer's requests.
func (l *link) consumeRequests() {
	in := &l.readers[requests]
	l.passStart = uint64(in.position.Load())
	l.passPause = l.passStart + recordsPerPass*lineSize
	for {
		position := uint64(in.position.Load())
		rec := in.ring.at(position)
		h, isThere := rec.load(position)
		if !isThere {
			if position-l.passStart-1 < maxCaughtUp {
				l.hasCaughtUp.Store(1)
			}
			return
		}
		cpu.Sync()
		if w, ack := &l.writers[requests], rec.ack; ack > uint64(w.acked.Load()) && !l.acknowledge(w, ack) {
			return
		}
		var next uint64
		if h&kindMask == 0 {
			start, size := layOut(sendOffset, h.length())
			if position%ringSize+size > ringSize {
				l.misplaced(h)
				return
			}
			data, receive := rec.bytes(start, h.length()), l.OldestReceive()
			if next = position + size; !l.Fits(receive, len(data)) {
				if receive = l.Receiver.Next(len(data)); receive == nil {
					return
				}
			}
			if sglist.Scatter(data, receive.SGList, h.copyMode()); h.isLast() {
				l.Receiver.Filled(receive, len(data), h&solicitedFlag != 0)
			} else {
				l.Receiver.Placed(receive, len(data))
			}
		} else if data, size := l.open(in, h, rec); size > 0 && l.serve(h, rec, data) {
			next = position + size
		} else {
			return
		}
		if h&gapFlags != 0 {
			gap := h.gapAt(next)
			next, l.passStart, l.passPause = next+gap, l.passStart+gap, l.passPause+gap
		}
		in.position.Store(int64(next))
		// After a lone record, a look for the next would be a cache miss before its result.
		if h&loneFlag != 0 && l.isPolled {
			l.takesTurns = l.hasSent
			l.lastLength = h.length()
			return
		}
		if next >= l.passPause && !l.passGoesOn(h) {
			return
		}
	}
}

// passGoesOn reports whether the pass may take more records, and acknowledges those taken if
// that is due. It runs only when the reader reaches passPause, not for each record. It sets
// the next passPause on the guess that the coming records are as long as h's.
func (l *link) passGoesOn(h header) bool {
	in := &l.readers[requests]
	position := uint64(in.position.Load())
	if position-uint64(in.told.Load()) >= bytesPerAck {
		l.sendAck(in)
	}
	_, size := layOut(sendOffset, h.length())
	l.passPause = min(l.passStart+recordsPerPass*size, position+bytesPerAck)
	return position-l.passStart < ringSize && position < l.passPause
}

func (l *link) consumeResponses() {
	in := &l.readers[responses]
	for end := uint64(in.position.Load()) + ringSize; uint64(in.position.Load()) < end; {
		position := uint64(in.position.Load())
		rec := in.ring.at(position)
		h, isThere := rec.load(position)
		if !isThere {
			break
		}
		cpu.Sync()
		if w, ack := &l.writers[requests], rec.ack; ack > uint64(w.acked.Load()) && !l.acknowledge(w, ack) {
			break
		}
		data, size := l.open(in, h, rec)
		if size == 0 || h.kind() != kindEmpty && !l.placeResponse(h, data) {
			break
		}
		position += size + h.gapAt(position+size)
		if in.position.Store(int64(position)); position-uint64(in.told.Load()) >= bytesPerAck {
			l.sendAck(in)
		}
	}
	l.sendAck(in)
}

// open returns the fragment and the size of a reader's next record. The size is 0 if it is malformed.
func (l *link) open(in *reader, h header, rec *record) (data []byte, size uint64) {
	start, size := layOut(h.kind().dataOffset(), h.length())
	if uint64(in.position.Load())%ringSize+size > ringSize || h.kind() != kindEmpty && (h.kind() == kindResponse) != (in.stream == responses) {
		l.misplaced(h)
		return nil, 0
	}
	return rec.bytes(start, h.length()), size
}

func (l *link) misplaced(h header) {
	l.malformed("a record of kind %d is in the wrong ring, or its %d bytes do not fit", h.kind(), h.length())
}

// serve acts on a fragment of anything but a Send, and reports whether it is done with.
func (l *link) serve(h header, rec *record, data []byte) bool {
	switch h.kind() {
	case kindEmpty:
		return true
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
	if h&uncachedFlag != 0 {
		return sglist.Uncached
	}
	return 0
}
