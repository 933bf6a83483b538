package iwarp

import (
	"errors"
	"io"
)

const (
	stagingSize = 2 * maxFrame
	// receiveBudget bounds a pass.
	receiveBudget = 1 << 20
)

type staging [stagingSize]byte

var stagings = make(pool[staging], poolSize)

// A receiver turns the byte stream into frames. It acts on a frame only once all of it is in
// the staging buffer. So no byte lands before the CRC has passed, and TCP cannot split a word.
type receiver struct {
	buffer     *staging
	start, end int // of the staged bytes
	waiting    waitingFrames
	atEOF      bool // the stream has ended behind a Send that lacks a Receive

	segment   segment // the latest header
	hasHeader bool

	sends, reads, responses uint32 // messages finished; atomics count as Reads, and immediate data as Sends
	atomicResponses         uint32
	writing, written        int  // the bytes of the Write that is arriving, and of the last since any immediate data
	heard                   bool // a frame has arrived
	violation               terminateCode
}

func (r *receiver) midFrame() bool { return r.start < r.end }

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
	if l.rx.midFrame() || !l.rx.waiting.isEmpty() {
		moved = l.consume()
	}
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
	if r.start == r.end {
		r.start, r.end = 0, 0
	} else if r.start > stagingSize-maxFrame {
		r.start, r.end = 0, copy(r.buffer[:], r.buffer[r.start:r.end])
	}
	n, err := l.socket.read(r.buffer[r.end:])
	if errors.Is(err, io.EOF) && l.Receiver.IsWaiting() {
		r.atEOF = true
	} else if err != nil {
		l.lost(err)
	}
	l.reply.noteRead(n)
	if n > 0 {
		l.burst.posts = 0
		l.noteTransfer()
	}
	r.end += n
	return n, r.end == stagingSize
}

// consume acts on the frames that were set aside and on the staged bytes, and
// reports whether it used any.
func (l *link) consume() (moved bool) {
	r := &l.rx
	for !l.Ending.Begun() && !l.Responder.IsRefusing() {
		lacked := l.Receiver.IsWaiting()
		staged, used := r.buffer[r.start:r.end], 0
		switch {
		case !lacked && !r.waiting.isEmpty():
			used = l.takeFrame(r.waiting.oldest())
			r.waiting.drop(used)
		case len(staged) < controlSize:
		case lacked && !controlOf(staged).op().answers():
			used = l.setAside(staged)
			r.start += used
		default:
			used = l.takeFrame(staged)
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

// takeFrame returns how much of staged it used: nothing, or a whole frame.
func (l *link) takeFrame(staged []byte) int {
	body, header := bodySize(staged), controlOf(staged).headerSize()
	size := body + trailerSize(body)
	l.rx.hasHeader = false
	switch {
	case len(staged) < size:
	case l.crc && !crcMatches(staged[:size]):
		l.violate(codeBadCRC)
	case body < header:
		l.violate(codeStreamCatastrophe)
	case l.admit(staged) && l.deliver(staged[header:body]):
		return size
	}
	return 0
}
