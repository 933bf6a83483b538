package iwarp

import (
	"errors"
	"syscall"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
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
	offset          int    // how much of the next request is in frames
	requestIsNext   bool   // whole requests and responses take turns
	written         uint64 // bytes that the socket has taken
}

func frameSizeFor(tcpSegment int) int {
	const least, most = 128, 64768 // RFC 5044's bounds for the DDP segments that a side sends
	return min(max(tcpSegment, least+lengthSize+2*crcSize), most+lengthSize+crcSize) &^ 3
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
func (l *link) Transmit(mayHold bool) {
	if count, last := l.Requester.Posted(); !mayHold || l.pair.IsStream() || !l.burst.holds(count, last, spin.Now) {
		l.transmit()
	}
}

func (l *link) hasOutput() bool {
	return l.Requester.HasWaiting() || l.Responder.HasResponses() || l.wants(wantWrite|wantFlush) || l.signal.isDue
}

func (l *link) transmit() (moved bool) {
	l.burst.release(spin.Now)
	if l.responder && !l.rx.heard {
		l.Requester.Next() // A Bind need not wait, since it sends nothing.
		return false
	}
	b := l.tx.openBatch()
	if !l.recheck(b.frames) {
		return false
	}
	for budget := transmitBudget; len(b.frames) > 0 || l.compose(b); {
		n := l.write(b)
		moved, budget = moved || n > 0, budget-n
		if len(b.frames) > 0 || l.Ending.Begun() {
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
	if l.wants(wantFlush) {
		l.acknowledge()
	}
	if l.Receiver.IsWaiting() && !l.wants(wantRead) && !l.isStalled() { // a Read has left, whose response must be read
		l.pair.Again()
	}
	return moved
}

// recheck checks again the memory that frames of an earlier pass point to.
func (l *link) recheck(frames []frame) bool {
	var checked *wv.Request
	for i := range frames {
		if r := frames[i].borrower; r != nil && r != checked {
			if checked = r; !l.Requester.Recheck(r) {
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
		for more := true; more && !l.Ending.Begun(); {
			more = l.receive()
		}
		if l.Receiver.OutlastsPeer() { // The read that follows the last message ends the connection.
			l.Receiver.PeerIsGone()
		} else {
			l.lost(err)
		}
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
	l.acknowledge()
	return n
}

// acknowledge completes the requests that the socket has taken. Those of a stream must have
// reached the kernel, which outlives this process.
func (l *link) acknowledge() {
	var held int
	if l.pair.IsStream() {
		held = l.socket.held()
		l.want(wantFlush, held > 0)
	}
	l.Requester.Acknowledged(l.tx.written - uint64(held))
}

// blameUnreadable ends the connection over the first frame whose memory has gone
// away, and reports whether there is one.
func (l *link) blameUnreadable(b *batch) bool {
	frames, end := b.frames, b.written
	for _, piece := range b.pieces {
		for end += len(piece); frames[0].end < end; {
			frames = frames[1:]
		}
		if r := frames[0].borrower; r != nil && !soft.IsReadable(piece) {
			l.Ending.Faulted(r)
			return true
		}
	}
	return false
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
	if addrspace.Faults(func() {
		for _, piece := range b.pieces {
			rest = append(rest, piece[:min(len(piece), size-len(rest))]...)
		}
	}) {
		return nil, false
	}
	return rest, true
}
