package iwarp

import (
	"errors"
	"hash/crc32"
	"io"
	"syscall"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	stagingSize = 2 * maxFrame
	// If this much of a payload is still to come, it goes straight to its place.
	directSize = 8 << 10
	// Below smallSize, copying a frame out of the staging buffer costs less than a system
	// call of its own. Until smallRun such frames have come in a row, the next may be large,
	// so only its start is staged: lookahead bytes behind a payload, and else smallSize more.
	smallSize = 32 << 10
	smallRun  = 4
	lookahead = 512
	// receiveBudget bounds a pass.
	receiveBudget = 1 << 20
)

type staging [stagingSize]byte

var stagings = make(pool[staging], poolSize)

// A receiver turns the byte stream into frames. Small ones are staged whole, many
// to a read. A large payload goes from the socket straight to its place, but for
// its last byte, which lands after the CRC has passed.
type receiver struct {
	buffer     *staging
	start, end int // of the staged bytes
	smalls     int
	waiting    waitingFrames
	atEOF      bool // the stream has ended behind a Send that lacks a Receive

	segment   segment // the latest header
	hasHeader bool
	direct    bool // its payload is being placed
	placed    int
	sum       uint32 // of the frame so far

	sends, reads, responses uint32 // messages finished; atomics count as Reads, and immediate data as Sends
	atomicResponses         uint32
	writing, written        int  // the bytes of the Write that is arriving, and of the last since any immediate data
	heard                   bool // a frame has arrived
	violation               terminateCode
}

func (r *receiver) midFrame() bool { return r.direct || r.start < r.end }

func (r *receiver) offender() *segment {
	if r.hasHeader {
		return &r.segment
	}
	return nil
}

func (r *receiver) releaseIfEmpty() {
	if r.start == r.end {
		r.release()
	}
}

func (r *receiver) release() {
	if r.buffer != nil {
		stagings.put(r.buffer)
		r.buffer, r.start, r.end = nil, 0, 0
	}
}

// receive is the first half of a Poll.
func (l *link) receive() (moved bool) {
	if l.armErr != nil {
		l.Ending.Lost(l.armErr)
		return false
	}
	if l.rx.buffer == nil {
		l.rx.buffer = stagings.get()
	}
	moved = l.consume()
	for budget, more := receiveBudget, true; more && !l.Ending.Begun() && !l.isStalled(); {
		var n int
		n, more = l.fill()
		if n == 0 {
			break
		}
		l.consume()
		moved, budget = true, budget-n
		more = more && budget > 0 // what is left keeps the socket readable
	}
	stalled := l.isStalled()
	l.want(wantRead, !stalled)
	if stalled && !l.Ending.Begun() {
		l.watchWhileStalled()
	}
	return moved
}

// isStalled reports whether the socket is left unread. Behind a Send that lacks a
// Receive it is read only for the responses to our Reads.
func (l *link) isStalled() bool {
	return l.Receiver.IsWaiting() && (l.Requester.OutstandingRead(0) == nil && !l.signal.isUnanswered || l.rx.waiting.size > maxWaiting || l.rx.atEOF)
}

// fill reads once, and reports whether the socket may hold more.
func (l *link) fill() (n int, more bool) {
	r := &l.rx
	var store [soft.MaxSge + 1][]byte
	pieces, direct := store[:0], 0
	var sink *wv.Request
	if r.direct && r.placed < r.segment.payload-1 {
		if sink = l.sink(); sink == nil {
			return 0, false
		}
		direct = r.segment.payload - 1 - r.placed
		for at := 0; at < direct; at += len(pieces[len(pieces)-1]) {
			pieces = append(pieces, sglist.Piece(sink.SGList, at, direct-at))
		}
	}
	room := r.room()
	var err error
	if l.reply.isDue() && direct == 0 && off&xPeek == 0 {
		n, err = l.socket.peek(room) // the kernel then tidies up once our next message is on its way
	} else {
		n, err = l.socket.read(append(pieces, room))
	}
	switch {
	case errors.Is(err, io.EOF) && l.Receiver.IsWaiting():
		r.atEOF = true
	case errors.Is(err, syscall.EFAULT) && direct > 0:
		l.pair.Faulted()
	case err != nil:
		l.lost(err)
	}
	l.reply.noteRead(n)
	if n == 0 {
		return 0, false
	}
	l.burst.posts = 0
	l.noteTransfer()
	if placed := min(n, direct); placed > 0 {
		for left := placed; left > 0; pieces = pieces[1:] {
			piece := pieces[0][:min(len(pieces[0]), left)]
			r.sum, left = l.checksum(r.sum, piece), left-len(piece)
		}
		l.notePlaced(sink, placed)
	}
	r.end += max(n-direct, 0)
	return n, n == direct+len(room)
}

// room returns the part of the staging buffer to read into.
func (r *receiver) room() []byte {
	if r.start == r.end || r.start > stagingSize-maxFrame {
		r.start, r.end = 0, copy(r.buffer[:], r.buffer[r.start:r.end])
	}
	if r.smalls >= smallRun || off&xSmallRun != 0 {
		return r.buffer[r.end:]
	}
	wanted := lookahead
	switch staged := r.buffer[r.start:r.end]; {
	case r.direct:
	case len(staged) >= readRequestSize:
		wanted += bodySize(staged) - len(staged) + 2*crcSize // a frame that is to be staged whole
	default:
		wanted += smallSize
	}
	return r.buffer[r.end:min(r.end+wanted, stagingSize)]
}

// consume acts on the frames that were set aside and on the staged bytes, and
// reports whether it used any.
func (l *link) consume() (moved bool) {
	r := &l.rx
	for !l.Ending.Begun() && !l.Responder.IsRefusing() {
		lacked := l.Receiver.IsWaiting()
		staged, used := r.buffer[r.start:r.end], 0
		switch {
		case r.direct:
			used = l.finishDirect(staged)
			r.start += used
		case !lacked && !r.waiting.isEmpty():
			used = l.beginFrame(r.waiting.oldest())
			r.waiting.drop(used)
		case len(staged) < controlSize:
		case lacked && !controlOf(staged).op().answers():
			used = l.setAside(staged)
			r.start += used
		default:
			used = l.beginFrame(staged)
			r.start += used
		}
		if used == 0 && lacked == l.Receiver.IsWaiting() {
			break
		}
		moved = moved || used > 0
	}
	if l.Responder.IsRefusing() { // Were the socket left unread, two such sides could wait for each other.
		r.start = r.end
	}
	return moved
}

// setAside moves the first staged frame out of the way of responses, if all of it
// is there, and returns its size.
func (l *link) setAside(staged []byte) int {
	size := bodySize(staged) + trailerSize(bodySize(staged))
	if l.isStalled() || size > len(staged) {
		return 0
	}
	l.rx.waiting.add(staged[:size])
	return size
}

// beginFrame returns how much of staged it used: nothing, a whole frame, or all
// that is there of a large one.
func (l *link) beginFrame(staged []byte) int {
	r := &l.rx
	body, header := bodySize(staged), controlOf(staged).headerSize()
	size := body + trailerSize(body)
	r.hasHeader, r.placed = false, 0
	switch {
	case len(staged) >= size && l.crc && !crcMatches(0, staged[:size]):
		l.violate(codeBadCRC)
	case len(staged) >= size && body < header:
		l.violate(codeStreamCatastrophe)
	case len(staged) >= size:
		if l.admit(staged) && l.deliver(staged[header:body]) {
			r.count(body)
			return size
		}
	case len(staged) >= header && body-len(staged) >= directSize && mayPlaceEarly(controlOf(staged)):
		if l.admit(staged) && l.beginDirect(staged, header) {
			return len(staged)
		}
	}
	return 0
}

func (r *receiver) count(body int) {
	r.smalls = min(r.smalls+1, smallRun)
	if body >= smallSize {
		r.smalls = 0
	}
}

// mayPlaceEarly reports whether the kernel may put a payload in its place, before the CRC is
// checked and in pieces of any size. That is so for the buffers of a Receive or Read, but not
// for memory that the program may be using while a peer Writes it.
func mayPlaceEarly(c control) bool {
	return (c.op().isSend() || c.op() == opReadResponse) && off&xDirect == 0
}

func (l *link) beginDirect(staged []byte, header int) bool {
	r := &l.rx
	sink := l.sink()
	if sink == nil {
		return false
	}
	sglist.Scatter(staged[header:], sink.SGList, 0)
	l.notePlaced(sink, len(staged)-header)
	r.direct = true
	r.count(bodySize(staged))
	if l.crc {
		r.sum = crc32.Checksum(staged, castagnoli)
	}
	return true
}

// finishDirect takes the last byte and the trailer, once they are staged.
func (l *link) finishDirect(staged []byte) int {
	r := &l.rx
	size := 1 + trailerSize(r.segment.control.headerSize()+r.segment.payload)
	if len(staged) < size {
		return 0
	}
	if l.crc && !crcMatches(r.sum, staged[:size]) {
		l.violate(codeBadCRC)
		return 0
	}
	r.direct = false
	l.deliver(staged[:1])
	return size
}
