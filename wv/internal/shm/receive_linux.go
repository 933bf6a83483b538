package shm

import (
	"sync/atomic"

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

func (r *reader) at() uint64 { return uint64(r.position.Load()) }

func (r *reader) hasRecord() bool { return r.ring.holds(uint64(r.position.Load())) }

// hasResponse leaves the ring of responses alone on a connection that has never asked for one. That
// saves it a page of memory, and each pass a cache miss.
func (l *link) hasResponse() bool { return l.hasFetched.Load() && l.readers[responses].hasRecord() }

// Poll implements soft.Link.
func (l *link) Poll() (moved bool) {
	l.idlePolls.Store(0)
	in, first := &l.readers[requests], l.readers[requests].position.Load()
	l.takesTurns = false
	if l.hasResponse() || l.awaitsReady || l.Responder.IsRefusing() {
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
		if l.budget = transmitBudget; l.Requester.HasWaiting() {
			l.Transmit(false)
		}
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
	if tookResponses = l.hasResponse(); tookResponses {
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
	l.passStart = uint64(l.readers[requests].position.Load())
	l.passPause = l.passStart + recordsPerPass*lineSize
	for {
		position := uint64(l.readers[requests].position.Load())
		rec := l.readers[requests].ring.at(position)
		word := atomic.LoadUint64(&rec.header)
		if uint32(word) != tagOf(position) {
			if position-l.passStart-1 < maxCaughtUp {
				l.noteCaughtUp()
			}
			return
		}
		cpu.Sync()
		h, ack := header(word>>32), rec.ack
		l.lastHeader = h
		start, size := layOut(sendOffset, h.length())
		if h.isWholeSend() && position%ringSize+size <= ringSize {
			receive, data, next := l.OldestReceive(), rec.bytes(start, h.length()), position+size
			if !l.Fits(receive, len(data)) && l.Receiver.Next(len(data)) == nil {
				l.takeAck(ack)
				return
			}
			sglist.Scatter(data, receive.SGList, 0)
			l.readers[requests].position.Store(int64(next))
			l.Receiver.Filled(receive, l.lastHeader.length(), l.lastHeader&solicitedFlag != 0)
			if !l.takeAck(ack) {
				return
			}
		} else if !l.consumeRequest(h, rec) {
			return
		}
		// After a lone record, a look for the next would be a cache miss before its result.
		if l.lastHeader&loneFlag != 0 && l.isPolled {
			if l.takesTurns = l.hasSent; l.takesTurns {
				cpu.WillWrite(l.replyLines())
			}
			return
		}
		if l.readers[requests].at() >= l.passPause && !l.passGoesOn() {
			return
		}
	}
}

// consumeRequest acts on any record of the requests, and reports whether it is done with.
func (l *link) consumeRequest(h header, rec *record) bool {
	in := &l.readers[requests]
	data, size := l.open(in, h, rec)
	if size == 0 || !l.serve(h, rec, data) {
		return false
	}
	next := in.at() + size
	gap := h.gapAt(next)
	l.passStart, l.passPause = l.passStart+gap, l.passPause+gap
	in.position.Store(int64(next + gap))
	return true
}

// passGoesOn reports whether the pass may take more records, and acknowledges those taken if
// that is due. It runs only when the reader reaches passPause, not for each record. It sets
// the next passPause on the guess that the coming records are as long as the last.
func (l *link) passGoesOn() bool {
	in := &l.readers[requests]
	position := in.at()
	if position-uint64(in.told.Load()) >= bytesPerAck {
		l.sendAck(in)
	}
	_, size := layOut(sendOffset, l.lastHeader.length())
	l.passPause = min(l.passStart+recordsPerPass*size, position+bytesPerAck)
	return position-l.passStart < ringSize && position < l.passPause
}

func (l *link) consumeResponses() {
	in := &l.readers[responses]
	for end := in.at() + ringSize; in.at() < end; {
		position := in.at()
		rec := in.ring.at(position)
		h, isThere := rec.load(position)
		if !isThere {
			break
		}
		cpu.Sync()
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

// open takes the acknowledgement in a reader's next record, and returns its fragment and its
// size. The size is 0 if it is malformed.
func (l *link) open(in *reader, h header, rec *record) (data []byte, size uint64) {
	if !l.takeAck(rec.ack) {
		return nil, 0
	}
	start, size := layOut(h.kind().dataOffset(), h.length())
	if in.at()%ringSize+size > ringSize || h.kind() != kindEmpty && (h.kind() == kindResponse) != (in.stream == responses) {
		l.misplaced(h)
		return nil, 0
	}
	return rec.bytes(start, h.length()), size
}

func (l *link) misplaced(h header) {
	l.malformed("a record of kind %d is in the wrong ring, or its %d bytes do not fit", h.kind(), h.length())
}

// serve acts on a fragment, and reports whether it is done with.
func (l *link) serve(h header, rec *record, data []byte) bool {
	switch h.kind() {
	case kindEmpty:
		return true
	case kindSend:
		return l.placeSend(h, data)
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

func (l *link) placeSend(h header, data []byte) bool {
	r := l.Receiver.Next(len(data))
	if r == nil {
		return false
	}
	if sglist.Scatter(data, r.SGList, h.copyMode()); h.isLast() {
		l.Receiver.Filled(r, len(data), h&solicitedFlag != 0)
	} else {
		l.Receiver.Placed(r, len(data))
	}
	return true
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
