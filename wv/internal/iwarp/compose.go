package iwarp

import (
	"hash/crc32"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// borrowSize is the size from which a payload is written straight from the program's memory.
// Smaller ones are copied into the staging buffer. Streams of 4 KiB and more gain a third.
const borrowSize = 4096

// compose fills the empty batch, and reports whether there was anything to send.
func (l *link) compose(b *batch) bool {
	if l.signal.isDue {
		l.addSignal(b)
	}
	for more := true; more && b.size < batchSize && b.hasRoom(); {
		switch {
		case !l.Responder.HasResponses():
			more = l.addRequest(b) && l.Requester.HasWaiting()
		case l.tx.offset > 0:
			more = l.addRequest(b)
		case l.Responder.Offset > 0:
			more = l.addResponse(b)
		case l.tx.requestIsNext:
			more = l.addRequest(b) || l.addResponse(b)
		default:
			more = l.addResponse(b) || l.addRequest(b)
		}
	}
	b.listStaged()
	return len(b.frames) > 0
}

// addRequest adds the next frame of a request, and reports whether there was one.
func (l *link) addRequest(b *batch) bool {
	s := &l.Requester
	if !s.HasWaiting() || l.Ending.Begun() {
		return false
	}
	r := s.Next()
	switch {
	case r == nil, r.Op.Fetches() && l.signal.isUnanswered:
		return false
	case r.Op.IsAtomic():
		l.addAtomic(b, r)
	case !l.addFrame(b, r):
		return true
	case r.Op == wv.OpWriteWithImmediate:
		l.addImmediate(b, r)
	}
	if r.Op.Fetches() {
		s.StartedRead(r)
	} else {
		s.Started(r, l.tx.written+uint64(b.size))
	}
	l.tx.offset, l.tx.requestIsNext = 0, false
	return true
}

// addFrame adds the next frame of r, and reports whether that is its last.
func (l *link) addFrame(b *batch, r *wv.Request) bool {
	s := l.nextSegment(r, l.tx.offset)
	f := frame{endsSend: s.control.last() && s.control.op().isSend()}
	header := s.put(b.free())
	sum := l.checksum(0, b.free()[:header])
	b.grow(header)
	for end := l.tx.offset + s.payload; l.tx.offset < end; {
		piece := sglist.Piece(r.SGList, l.tx.offset, end-l.tx.offset)
		l.tx.offset += len(piece)
		if len(piece) >= borrowSize {
			b.borrow(piece)
			f.borrower = r
		} else {
			piece = b.stage(piece)
		}
		sum = l.checksum(sum, piece)
	}
	l.closeFrame(b, f, header+s.payload, sum)
	return s.control.last()
}

// addResponse adds the next frame of a response, and reports whether there was one. Its data
// is always copied. The program may be changing that, and the kernel's copy could split a
// word, or differ from the bytes that our CRC covers.
func (l *link) addResponse(b *batch) bool {
	p := &l.Responder
	// A refusal ends the connection, so the frames before it must be written first.
	if !p.HasResponses() || l.Ending.Begun() || p.Oldest().Refusal != soft.Accepted && len(b.frames) > 0 {
		return false
	}
	rest, ok := p.NextResponse()
	if !ok {
		return false
	}
	if response := p.Oldest(); response.Op.IsAtomic() {
		l.addOldValue(b, response.Number, rest)
	} else {
		s := newSegment(opReadResponse)
		s.key, s.offset = response.SinkKey, response.SinkAddress+uint64(p.Offset)
		l.cut(&s, response.Source.Address+uint64(p.Offset), len(rest))
		size := s.put(b.free()) + s.payload
		sglist.Copy(b.free()[size-s.payload:], rest[:s.payload], sglist.SharedSource)
		l.addStaged(b, frame{}, size)
		if p.Offset += s.payload; !s.control.last() {
			return true
		}
	}
	p.Responded()
	l.tx.requestIsNext = true
	return true
}

// addStaged adds a frame whose header and payload, of size bytes, are in their place already.
func (l *link) addStaged(b *batch, f frame, size int) {
	sum := l.checksum(0, b.free()[:size])
	b.grow(size)
	l.closeFrame(b, f, size, sum)
}

// closeFrame adds the trailer of a frame of size bytes.
func (l *link) closeFrame(b *batch, f frame, size int, sum uint32) {
	b.grow(putTrailer(b.free(), size, sum, l.crc))
	f.end = b.size
	b.frames = append(b.frames, f)
}

func (l *link) checksum(sum uint32, data []byte) uint32 {
	if l.crc {
		return crc32.Update(sum, castagnoli, data)
	}
	return 0
}

// nextSegment returns the header of the segment of r that starts at offset.
func (l *link) nextSegment(r *wv.Request, offset int) (s segment) {
	t := &l.tx
	switch r.Op {
	case wv.OpRead:
		t.reads++
		s = newSegment(opReadRequest)
		s.control, s.number, s.read.sinkKey = s.control|lastBit, t.reads, sinkKey(t.reads)
		s.read.source = soft.Target{Key: r.RemoteKey, Address: r.RemoteAddress, Length: r.Length}
		return s
	case wv.OpSend:
		if offset == 0 {
			t.sends++
		}
		s = newSegment(sendOpcode(r.Flags))
		s.number = t.sends
	default:
		s = newSegment(opWrite)
		s.key, s.offset = r.RemoteKey, r.RemoteAddress
	}
	s.offset += uint64(offset)
	l.cut(&s, s.offset, r.Length-offset)
	return s
}

// cut sets the payload of s to as many of the remaining bytes as fit in a frame. The bytes
// start at the given address in the target's memory.
func (l *link) cut(s *segment, address uint64, left int) {
	t, overhead := &l.tx, s.control.headerSize()+crcSize
	if left > t.frameSize-overhead {
		if t.cutFrames%framesPerSizeCheck == 0 {
			t.frameSize = frameSizeFor(l.socket.segmentSize())
		}
		t.cutFrames++
	}
	if left > t.frameSize-overhead {
		s.payload = sglist.WholeWords(address, t.frameSize-overhead)
	} else {
		s.payload, s.control = left, s.control|lastBit
	}
}

func sendOpcode(flags nd.OpFlags) opcode {
	if flags&nd.OpSendAndSolicitEvent != 0 {
		return opSendSolicited
	}
	return opSend
}
