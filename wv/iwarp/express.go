package iwarp

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// Small Sends, each of one frame, take soft's express: alone for latency, and in
// runs for rate. All else about them, and every error, goes the general way.

const (
	// smallSend fits in the smallest frame that a link uses.
	smallSend = 96
	// runLength bounds a run.
	runLength = 64
)

// wholeSend is the control field of an unsolicited Send's only frame.
const wholeSend = lastBit | ddpVersion | rdmapVersion | control(opSend)

// putSend writes the frame of a small Send to b, and returns its size.
func (l *link) putSend(b, data []byte, flags nd.OpFlags) int {
	l.tx.sends++
	body, be := untaggedSize+len(data), binary.BigEndian
	b = b[:untaggedSize+smallSend+2*crcSize]
	be.PutUint64(b, uint64(body-lengthSize)<<48|uint64(wholeSend&^opcodeMask|control(sendOpcode(flags)))<<32)
	be.PutUint64(b[8:], uint64(sendQueue)<<32|uint64(l.tx.sends))
	be.PutUint32(b[16:], 0)
	cpu.CopySmall(b[untaggedSize:], data)
	be.PutUint64(b[body:], 0)
	if l.crc {
		putTrailer(b[body:], body, crc32.Checksum(b[:body], castagnoli), true)
	}
	return body + trailerSize(body)
}

// SendLone implements soft.Link.
func (l *link) SendLone(data []byte, flags nd.OpFlags) bool {
	b := l.tx.openBatch()
	if len(data) > smallSend || b.size > 0 || l.responder && !l.rx.heard {
		return false
	}
	b.grow(l.putSend(b.staging[:], data, flags))
	l.tx.loneWritten, l.tx.loneErr = l.socket.writeOne(b.staging[:b.size])
	return true
}

// AfterSendLone implements soft.Link.
func (l *link) AfterSendLone() {
	b := l.tx.batch
	b.listStaged()
	b.frames = append(b.frames, frame{end: b.size, request: l.pair.InTransit(), completes: true})
	if l.noteWrite(l.tx.loneWritten, l.tx.loneErr); len(b.frames) == 0 {
		b.reset()
	} else {
		l.noteBacklog()
	}
}

// addRun adds the small inline Sends of one size that are next in line, and reports
// whether there were any.
func (l *link) addRun(b *batch) bool {
	first := l.pair.NextInline()
	if first == nil || first.Length == 0 || first.Length > smallSend {
		return false
	}
	var last *wv.Request
	count, each := 0, 0
	for r := first; count < runLength && r != nil && soft.IsInlineSend(r) && r.Length == first.Length; last, r = r, r.Next {
		count, each = count+1, l.putSend(b.free(), r.SGEs[0].Buffer, r.Flags)
		b.grow(each)
	}
	if count > 0 {
		b.frames = append(b.frames, frame{end: b.size, each: each})
		l.pair.EmittedRun(last, count, count*first.Length)
	}
	return count > 0
}

// sendAt returns the sizes of the frame at the start of staged and of its payload,
// if it is all there, and is all of the sound, unsolicited Send with that number.
func (l *link) sendAt(staged []byte, number uint32) (size, payload int) {
	be := binary.BigEndian
	if len(staged) < untaggedSize || controlOf(staged) != wholeSend ||
		be.Uint64(staged[8:]) != uint64(sendQueue)<<32|uint64(number) || be.Uint32(staged[16:]) != 0 {
		return 0, 0
	}
	body := bodySize(staged)
	size = body + trailerSize(body)
	if body < untaggedSize || body > lookahead || size > len(staged) || l.crc && !crcMatches(0, staged[:size]) {
		return 0, 0
	}
	return size, body - untaggedSize
}

// ReceiveExpress implements soft.Link. It only peeks, so that the kernel tidies up
// when the program's answer is on its way.
func (l *link) ReceiveExpress(sink []byte) (filled int, needsPass bool) {
	r := &l.rx
	if !l.answering || r.buffer == nil || r.midFrame() || interest(l.interest.Load()) != wantRead {
		return 0, true
	}
	n, err := l.socket.peek(r.buffer[:lookahead])
	if !l.noteRead(n, err) {
		return 0, true
	}
	size, payload := l.sendAt(r.buffer[:n], r.sends+1)
	if size != n || payload > len(sink) {
		r.start, r.end = 0, n
		return 0, true
	}
	cpu.CopySmall(sink, r.buffer[untaggedSize:][:payload])
	l.pair.Filled(payload)
	r.sends, r.hasHeader = r.sends+1, false
	return 1, false
}

// takeRun acts on the small Sends that are staged next, and reports whether there were any.
func (l *link) takeRun() (moved bool) {
	r := &l.rx
	for r.heard && !r.direct && l.pair.HasReceives() {
		spans, at := r.spans[:0], r.start
		for len(spans) < runLength {
			size, payload := l.sendAt(r.buffer[at:r.end], r.sends+uint32(len(spans))+1)
			if size == 0 {
				break
			}
			spans, at = append(spans, soft.Span{Offset: uint32(at + untaggedSize), Size: uint16(payload), Count: 1}), at+size
		}
		placed, _, _ := l.pair.PlaceRun(r.buffer[:], spans)
		if placed == 0 {
			break
		}
		if placed < len(spans) {
			at = int(spans[placed].Offset) - untaggedSize
		}
		r.start, r.sends, r.smalls, r.hasHeader = at, r.sends+uint32(placed), min(r.smalls+placed, smallRun), false
		l.pair.ReceivedRun(placed)
		moved = true
	}
	return moved
}
