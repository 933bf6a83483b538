package iwarp

import (
	"hash/crc32"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// borrowSize is where a piece of its own in the write beats a copy.
	borrowSize = 1024
	// batchSize bounds a write.
	batchSize = 1 << 20
	// transmitBudget bounds a pass.
	transmitBudget = 2 << 20
	// TCP's segment size changes, most of all early on, so every so many frames
	// that it cuts short, it is asked again.
	framesPerSizeCheck = 32
)

// A transmitter turns messages into frames.
type transmitter struct {
	batch     *batch
	frameSize int // the largest that fits in a TCP segment, as RFC 5044 demands
	cutFrames int

	sends, reads uint32 // messages begun
	sendsDone    uint32

	loneWritten int // the outcome of SendLone
	loneErr     error
}

func frameSizeFor(tcpSegment int) int {
	const least = 128 // RFC 5044's floor
	return min(max(tcpSegment, least+lengthSize+2*crcSize), maxSegment) &^ 3
}

func (t *transmitter) openBatch() *batch {
	if t.batch == nil {
		if t.batch = batches.get(); t.batch.pieces == nil {
			t.batch.reset()
		}
	}
	return t.batch
}

func (t *transmitter) releaseIfEmpty() {
	if t.batch != nil && len(t.batch.frames) == 0 {
		t.release()
	}
}

func (t *transmitter) release() {
	if t.batch != nil {
		t.batch.reset()
		batches.put(t.batch)
		t.batch = nil
	}
}

// Transmit implements soft.Link.
func (l *link) Transmit() (moved bool) {
	if l.responder && !l.rx.heard {
		return false
	}
	b := l.tx.openBatch()
	if !l.rehold(b.frames) {
		return false
	}
	for budget := transmitBudget; len(b.frames) > 0 || l.compose(b); {
		n := l.noteWrite(l.socket.write(b.pieces))
		moved, budget = moved || n > 0, budget-n
		if len(b.frames) > 0 || l.pair.Ended() {
			break
		}
		if b.reset(); budget <= 0 {
			l.pair.Again()
			break
		}
	}
	l.noteBacklog()
	return moved
}

func (l *link) noteBacklog() {
	backlog := len(l.tx.batch.frames) > 0
	l.want(wantWrite, backlog)
	l.pair.SetBacklog(backlog)
}

// rehold pins again what frames of an earlier pass point to.
func (l *link) rehold(frames []frame) bool {
	var held *frame
	for i := range frames {
		f := &frames[i]
		if !f.borrows || held != nil && held.request == f.request && held.response == f.response {
			continue
		}
		if held = f; !l.pair.Rehold(f.request, &f.response) {
			return false
		}
	}
	return true
}

// noteWrite follows a write from the batch, and returns how much of it went.
func (l *link) noteWrite(n int, err error) int {
	if err != nil {
		// What the peer said before it left explains more than the error does.
		l.writeErr = err
		for more := true; more && !l.pair.Ended(); {
			more = l.Receive()
		}
		l.lost(err)
		return 0
	}
	l.answering, l.rx.sinceWrite = n <= lookahead && l.rx.sinceWrite > 0 && l.rx.sinceWrite <= lookahead, 0
	l.noteTransfer()
	l.watchSilence()
	b := l.tx.batch
	b.advance(n)
	for {
		if sends := b.popRun(); sends > 0 {
			l.tx.sendsDone += uint32(sends)
			l.pair.SentRun(sends)
			continue
		}
		f := b.popWritten()
		if f == nil {
			break
		}
		if f.completes {
			if f.request.Op == wv.OpSend {
				l.tx.sendsDone++
			}
			l.pair.Sent()
		}
	}
	return n
}

// compose fills the empty batch, and reports whether there was anything to send.
func (l *link) compose(b *batch) bool {
	for b.size < batchSize && b.hasRoom() {
		if l.addRun(b) {
			continue
		}
		m := l.pair.Outgoing()
		if m == nil {
			break
		}
		l.addFrame(b, m)
	}
	b.listStaged()
	return len(b.frames) > 0
}

// addFrame adds the message's next frame.
func (l *link) addFrame(b *batch, m *soft.Message) {
	s := l.nextSegment(m)
	f := frame{request: m.Request, completes: s.control.last() && m.Request != nil && m.Request.Op != wv.OpRead}
	if m.Request == nil {
		f.response = m.Response
	}
	header := s.put(b.free())
	sum := l.checksum(0, b.free()[:header])
	b.grow(header)
	// The program may change the source of a response between our CRC and the kernel's copy.
	mayBorrow := m.Request != nil || !l.crc
	for left := s.payload; left > 0; {
		piece := m.Take(left)
		if left -= len(piece); len(piece) >= borrowSize && mayBorrow {
			b.borrow(piece)
			f.borrows = true
		} else {
			piece = b.free()[:copy(b.free(), piece)]
			b.grow(len(piece))
		}
		sum = l.checksum(sum, piece)
	}
	b.grow(putTrailer(b.free(), header+s.payload, sum, l.crc))
	f.end = b.size
	b.frames = append(b.frames, f)
	if s.control.last() {
		l.pair.Emitted()
	}
}

func (l *link) checksum(sum uint32, data []byte) uint32 {
	if l.crc {
		return crc32.Update(sum, castagnoli, data)
	}
	return 0
}

// nextSegment returns the header of the message's next segment.
func (l *link) nextSegment(m *soft.Message) (s segment) {
	t, r := &l.tx, m.Request
	switch {
	case r == nil:
		s = newSegment(opReadResponse)
		s.key, s.offset = m.Response.SinkKey, m.Response.SinkAddress
	case r.Op == wv.OpWrite:
		s = newSegment(opWrite)
		s.key, s.offset = r.RemoteKey, r.RemoteAddress
	case r.Op == wv.OpRead:
		t.reads++
		s = newSegment(opReadRequest)
		s.number, s.read.sinkKey = t.reads, sinkKey(t.reads)
		s.read.source = soft.Target{Key: r.RemoteKey, Address: r.RemoteAddress, Length: r.Length}
	default:
		if m.Done == 0 {
			t.sends++
		}
		s = newSegment(sendOpcode(r.Flags))
		s.number = t.sends
	}
	s.offset, s.payload = s.offset+uint64(m.Done), m.Length-m.Done
	overhead := s.control.headerSize() + crcSize
	if s.payload > t.frameSize-overhead {
		if t.cutFrames%framesPerSizeCheck == 0 {
			t.frameSize = frameSizeFor(l.socket.segmentSize())
		}
		t.cutFrames++
	}
	if s.payload > t.frameSize-overhead {
		s.payload = t.frameSize - overhead
	} else {
		s.control |= lastBit
	}
	return s
}

func sendOpcode(flags nd.OpFlags) opcode {
	if flags&nd.OpSendAndSolicitEvent != 0 {
		return opSendSolicited
	}
	return opSend
}

// restOfFrame returns a copy of what is left of a half-written frame, and whether
// the stream is at the end of a frame after it. It is not if the memory is gone.
func (l *link) restOfFrame() (rest []byte, whole bool) {
	b := l.tx.batch
	if b == nil || len(b.frames) == 0 || b.written == b.frameStart {
		return nil, true
	}
	if !l.rehold(b.frames[:1]) {
		return nil, false
	}
	size := b.frames[0].end - b.written
	if each := b.frames[0].each; each > 0 {
		size %= each
	}
	for _, piece := range b.pieces {
		rest = append(rest, piece[:min(len(piece), size-len(rest))]...)
	}
	return rest, true
}
