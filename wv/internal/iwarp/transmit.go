package iwarp

import (
	"errors"
	"hash/crc32"
	"syscall"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// borrowSize is where a piece of its own in the write beats a copy.
	borrowSize = 4096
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

	sends, reads    uint32 // messages begun; atomics count as Reads, and immediate data as Sends
	atomicResponses uint32
	hasExtended     bool // has sent a message of RFC 7306
	sendsDone       uint32
	written         uint64 // bytes that the socket has taken
}

func frameSizeFor(tcpSegment int) int {
	const least = 128 // RFC 5044's floor
	return min(max(tcpSegment, least+lengthSize+2*crcSize), maxSegment) &^ 3
}

func (t *transmitter) openBatch() *batch {
	if t.batch == nil {
		t.batch = batches.get()
		if t.batch.pieces == nil {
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
func (l *link) Transmit(posted *wv.Request) (moved bool) {
	if l.responder && !l.rx.heard {
		return false
	}
	now := spin.Now()
	if posted != nil && l.burst.holds(posted, now) {
		return false
	}
	l.burst.release(now)
	b := l.tx.openBatch()
	if !l.recheck(b.frames) {
		return false
	}
	for budget := transmitBudget; len(b.frames) > 0 || l.compose(b); {
		n := l.write(b)
		moved, budget = moved || n > 0, budget-n
		if len(b.frames) > 0 || l.pair.Ended() {
			break
		}
		b.reset()
		if budget <= 0 {
			l.pair.Again()
			break
		}
	}
	l.burst.last = spin.Now()
	l.want(wantWrite, len(b.frames) > 0)
	l.pair.SetBacklog(len(b.frames) > 0)
	if l.pair.LacksReceive() && !l.wants(wantRead) && !l.isStalled() { // a Read has left, whose response must be read
		l.pair.Again()
	}
	return moved
}

// recheck checks again the memory that frames of an earlier pass point to.
func (l *link) recheck(frames []frame) bool {
	var checked *frame
	for i := range frames {
		f := &frames[i]
		if !f.borrows || checked != nil && checked.request == f.request && checked.response == f.response {
			continue
		}
		checked = f
		if f.request != nil && !l.pair.Recheck(f.request) {
			return false
		}
		if f.request == nil {
			if _, ok := l.pair.ResolveSource(&f.response); !ok {
				return false
			}
		}
	}
	return true
}

// write gives the socket what it takes of the batch, and returns how much that is.
func (l *link) write(b *batch) int {
	n, err := l.socket.write(b.pieces)
	if errors.Is(err, syscall.EFAULT) && l.blameUnreadable(b) {
		return 0
	}
	if err != nil {
		// What the peer said before it left explains more than the error does.
		l.writeErr = err
		for more := true; more && !l.pair.Ended(); {
			more = l.Receive()
		}
		l.lost(err)
		return 0
	}
	l.reply.noteWrite(n)
	l.noteTransfer()
	l.watchSilence()
	b.advance(n)
	for f := b.popWritten(); f != nil; f = b.popWritten() {
		if f.endsSend {
			l.tx.sendsDone++
		}
	}
	l.tx.written += uint64(n)
	l.pair.Acknowledged(l.tx.written)
	return n
}

// blameUnreadable ends the connection over the first frame whose memory has gone
// away, and reports whether there is one.
func (l *link) blameUnreadable(b *batch) bool {
	frames, end := b.frames, b.written
	for _, piece := range b.pieces {
		for end += len(piece); frames[0].end < end; {
			frames = frames[1:]
		}
		switch f := &frames[0]; {
		case soft.IsReadable(piece):
			continue
		case f.request != nil:
			l.pair.RequestFaulted(f.request)
		default:
			l.pair.ResponseFaulted(f.response)
		}
		return true
	}
	return false
}

// compose fills the empty batch, and reports whether there was anything to send.
func (l *link) compose(b *batch) bool {
	for b.size < batchSize && b.hasRoom() {
		m := l.pair.NextMessage()
		if m == nil {
			break
		}
		if m.Op <= soft.OpResponse && l.addFrame(b, m) || m.Op > soft.OpResponse && l.addExtension(b, m) {
			l.pair.EmittedMessage(m, l.tx.written+uint64(b.size))
		}
	}
	b.listStaged()
	return len(b.frames) > 0
}

// addFrame adds the message's next frame, and reports whether that is its last.
func (l *link) addFrame(b *batch, m *soft.Message) bool {
	s := l.nextSegment(m)
	f := frame{request: m.Request, endsSend: s.control.last() && s.control.op().isSend()}
	if m.Op == soft.OpResponse {
		f.request, f.response = nil, l.pair.OldestResponse()
	}
	header := s.put(b.free())
	sum := l.checksum(0, b.free()[:header])
	b.grow(header)
	// The program may change the source of a response between our CRC and the kernel's copy.
	mayBorrow := f.request != nil || !l.crc
	for left := s.payload; left > 0; {
		piece := m.Take(left)
		left -= len(piece)
		if len(piece) >= borrowSize && mayBorrow {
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
	return s.control.last()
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
	switch r.Op {
	case soft.OpResponse:
		s = newSegment(opReadResponse)
		s.key, s.offset = r.RemoteKey, r.RemoteAddress
	case wv.OpWrite, wv.OpWriteWithImmediate:
		s = newSegment(opWrite)
		s.key, s.offset = r.RemoteKey, r.RemoteAddress
	case wv.OpRead:
		t.reads++
		s = newSegment(opReadRequest)
		s.control, s.number, s.read.sinkKey = s.control|lastBit, t.reads, sinkKey(t.reads)
		s.read.source = soft.Target{Key: r.RemoteKey, Address: r.RemoteAddress, Length: r.Length}
		return s
	case wv.OpSend:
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
	if !l.recheck(b.frames[:1]) {
		return nil, false
	}
	size := b.frames[0].end - b.written
	if _, faulted := addrspace.Try(func() {
		for _, piece := range b.pieces {
			rest = append(rest, piece[:min(len(piece), size-len(rest))]...)
		}
	}); faulted {
		return nil, false
	}
	return rest, true
}
