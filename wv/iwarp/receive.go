package iwarp

import (
	"hash/crc32"

	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	stagingSize = 2 * maxFrame
	// From this size on, a system call of its own for a payload costs less than
	// copying it out of the staging buffer.
	directSize = 8 << 10
	// Until smallRun small frames have come in a row, the next may be large, so
	// only lookahead bytes of it are staged.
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
	sinceWrite int // bytes that have arrived

	segment   segment // the latest header
	hasHeader bool
	direct    bool // its payload is being placed
	placed    int
	sum       uint32 // of the frame so far

	sends, reads, responses uint32 // messages finished
	heard                   bool   // a frame has arrived
	violation               terminateCode

	spans [runLength]soft.Span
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

// Receive implements soft.Link.
func (l *link) Receive() (moved bool) {
	if l.armErr != nil {
		l.pair.Lost(l.armErr)
		return false
	}
	if l.rx.buffer == nil {
		l.rx.buffer = stagings.get()
	}
	moved = l.consume()
	for budget, more := receiveBudget, true; more && !l.pair.Ended() && !l.pair.Starved(); {
		var n int
		if n, more = l.fill(); n == 0 {
			break
		}
		l.consume()
		moved, budget = true, budget-n
		more = more && budget > 0 // what is left keeps the socket readable
	}
	l.want(wantRead, !l.pair.Starved())
	if l.pair.Starved() && !l.pair.Ended() {
		l.watchWhileStarved()
	}
	return moved
}

// fill reads once, and reports whether the socket may hold more.
func (l *link) fill() (n int, more bool) {
	r := &l.rx
	var store [soft.MaxSge + 1][]byte
	pieces, direct := store[:0], 0
	var sink *soft.Cursor
	if r.direct && r.placed < r.segment.payload-1 {
		if sink = l.sink(); sink == nil {
			return 0, false
		}
		direct = r.segment.payload - 1 - r.placed
		for peek, left := *sink, direct; left > 0; left -= len(pieces[len(pieces)-1]) {
			pieces = append(pieces, peek.Take(left))
		}
	}
	room := r.room()
	n, err := l.socket.read(append(pieces, room))
	if !l.noteRead(n, err) {
		return 0, false
	}
	for left := min(n, direct); left > 0; {
		piece := sink.Take(left)
		if left -= len(piece); l.crc {
			r.sum = crc32.Update(r.sum, castagnoli, piece)
		}
		r.placed += len(piece)
	}
	r.end += max(n-direct, 0)
	return n, n == direct+len(room)
}

// noteRead reports whether a read of the socket has yielded anything.
func (l *link) noteRead(n int, err error) bool {
	if err != nil {
		l.lost(err)
	} else if n > 0 {
		l.rx.sinceWrite, l.answering = l.rx.sinceWrite+n, false
		l.noteTransfer()
	}
	return n > 0
}

// room returns the part of the staging buffer to read into.
func (r *receiver) room() []byte {
	if r.start == r.end || r.start > stagingSize-maxFrame {
		r.start, r.end = 0, copy(r.buffer[:], r.buffer[r.start:r.end])
	}
	if r.smalls >= smallRun {
		return r.buffer[r.end:]
	}
	wanted := lookahead
	if staged := r.buffer[r.start:r.end]; !r.direct && len(staged) >= readRequestSize {
		wanted += bodySize(staged) - len(staged) + 2*crcSize // a frame that is to be staged whole
	}
	return r.buffer[r.end:min(r.end+wanted, stagingSize)]
}

// consume acts on the staged bytes, and reports whether it used any.
func (l *link) consume() (moved bool) {
	r := &l.rx
	for !l.pair.Ended() {
		moved = l.takeRun() || moved
		var used int
		if staged := r.buffer[r.start:r.end]; r.direct {
			used = l.finishDirect(staged)
		} else if len(staged) >= controlSize {
			used = l.beginFrame(staged)
		}
		if used == 0 {
			break
		}
		r.start, moved = r.start+used, true
	}
	return moved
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
	case len(staged) >= header && body-len(staged) >= directSize && l.mayPlaceEarly(controlOf(staged)):
		if l.admit(staged) && l.beginDirect(staged, header) {
			return len(staged)
		}
	}
	return 0
}

func (r *receiver) count(body int) {
	if r.smalls = min(r.smalls+1, smallRun); body >= directSize {
		r.smalls = 0
	}
}

// mayPlaceEarly reports whether a payload may land before its CRC is checked.
// That is so for the buffers of a Receive or Read, which then fails, but not for
// memory that the program may be using while a peer Writes it.
func (l *link) mayPlaceEarly(c control) bool {
	return c.op().isSend() || c.op() == opReadResponse || c.op() == opWrite && !l.crc
}

func (l *link) beginDirect(staged []byte, header int) bool {
	r := &l.rx
	sink := l.sink()
	if sink == nil {
		return false
	}
	sink.CopyFrom(staged[header:])
	r.direct, r.placed, r.smalls = true, len(staged)-header, 0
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
