package shm

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// A message is cut into about this many fragments, within these sizes, so that
	// one core copies a fragment out while the other copies the next in.
	fragmentsPerMessage = 4
	minFragment         = 2 << 10
	maxFragment         = 32 << 10
	// A longer message lands past the cache, as it does from a card. It would push
	// its own start out, and each of its lines would be fetched first.
	maxCached = 8 << 20
	// Light traffic starts a new lap from here on, and so touches few pages.
	lightLap = 16 << 10
	// A writer takes lines back from the reader's cache in advance: those for another
	// record like the last, up to maxWriteAhead bytes, and minWriteAhead more.
	maxWriteAhead = 1024
	minWriteAhead = 640

	// transmitBudget bounds a pass.
	transmitBudget = 2 << 20
	// A ring that has been idle this long gives its pages back, if it has more than a light lap's.
	trimTime = 250 * time.Millisecond
)

// A writer fills one of our rings.
type writer struct {
	ring   *ring
	stream stream
	// Positions.
	produced   uint64
	acked      cpu.Hint // changes only under the lock
	awaited    cpu.Hint // likewise; somebody waits for the acknowledgements up to here
	planned    uint64   // short records that end by here need no plan
	prefetched uint64
	lastSize   uint64 // of a record
	trimmed    uint64 // what produced was when the trim timer last looked
}

func (w *writer) awaitsAcks() bool { return w.awaited.Load() > w.acked.Load() }

// awaitAll has the link ready, or woken, for every acknowledgement that is due.
func (w *writer) awaitAll() { w.awaited.Store(int64(w.produced)) }

// limit returns the last position that is free for a header.
func (w *writer) limit() uint64 { return uint64(w.acked.Load()) + ringSize - lineSize }

// A recordForm is what the records of one kind of message have in common.
type recordForm struct {
	header     header
	dataOffset uint64
	lengthMask uint64 // a Read carries no data
	hasTarget  bool
	news       news
}

var recordForms = func() (forms [8]recordForm) {
	for op, k := range kinds {
		forms[op] = recordForm{header(k)<<kindShift | lastFlag, k.dataOffset(), math.MaxUint64, k.hasTarget(), newRequests}
	}
	forms[wv.OpRead].lengthMask, forms[soft.OpResponse].news = 0, newResponses
	return forms
}()

// Transmit implements soft.Link.
func (l *ringLink) Transmit(*wv.Request) (moved bool) {
	if l.peer.farewell.Load() != 0 {
		l.noticeFarewell()
		return false
	}
	if w := &l.writers[requests]; l.reply.takesTurns { // the reader is spinning on these
		cpu.WillWrite(w.ring.likelyLines(w.produced, w.lastSize))
	}
	l.budget = transmitBudget
	for l.pair.HasRequests() {
		var n int
		switch m := l.pair.NextRequest(); {
		case m == nil: // a Bind, say, which waits for the requests before it
		case m.Op == wv.OpSend || len(l.borrowed) == 0 && l.copied == 0:
			n = l.putRecord(&l.writers[requests], m)
		default:
			n = l.readOrWrite(m)
		}
		if !l.spend(requests, n) {
			break
		}
	}
	if l.pair.HasResponses() {
		l.transmitResponses()
	}
	if l.unannounced != 0 {
		l.announce()
	}
	return l.budget < transmitBudget
}

func (l *ringLink) transmitResponses() {
	for {
		m := l.pair.NextResponse()
		if m == nil || !l.spend(responses, l.putRecord(&l.writers[responses], m)) {
			return
		}
	}
}

// spend counts bytes that a stream has moved, which are 0 if it must wait, and reports
// whether it may go on. Otherwise it makes sure of another pass.
func (l *ringLink) spend(s stream, bytes int) bool {
	l.budget -= bytes
	if bytes == 0 {
		l.writers[s].awaitAll()
	} else if l.budget <= 0 {
		l.pair.Again()
	}
	return bytes > 0 && l.budget > 0
}

// putRecord sends the next fragment of m. It returns the size of the record, or 0
// if that must wait for room.
func (l *ringLink) putRecord(w *writer, m *soft.Message) int {
	form := &recordForms[m.Op%8]
	h, length := form.header, uint64(m.Length-m.Done)&form.lengthMask
	start, next := form.dataOffset, w.produced+lineSize
	if start+length > lineSize {
		start, next = lineSize, w.produced+recordSize(length)
	}
	if next <= w.planned && length <= minFragment {
		h |= header(length) << lengthShift
	} else if h, next = l.plan(w, m, start == lineSize); next == 0 {
		return 0
	}
	if m.Flags&nd.OpSendAndSolicitEvent != 0 {
		h |= solicitedFlag
	}
	position := w.produced
	h |= tagOf(position)
	if uint64(w.acked.Load()) == position && h&lastFlag != 0 {
		h |= loneFlag
	}
	if stale := w.ring.at(next); stale.load().isAt(next) {
		stale.header = 0
	}
	w.produced = next
	rec := w.ring.at(position)
	if form.hasTarget {
		putTarget(rec.body[:], m)
	}
	from := position%ringSize + start
	to := from + uint64(h.length())
	if data := w.ring[from:to:to]; len(data) < minTimedFragment {
		m.CopyTo(data, cpu.Local)
	} else {
		l.stores.fill(data, m)
	}
	rec.ack = uint64(l.readers[requests].position.Load())
	cpu.Sync()
	cpu.Publish(&rec.header, uint64(h))

	w.lastSize = to - position%ringSize
	if w.prefetched < w.produced+w.lastSize+lineSize {
		w.prefetch()
	}
	l.unannounced |= form.news
	switch {
	case h&lastFlag == 0:
		l.announce() // the peer can start on this fragment
	case m.Op == soft.OpResponse:
		l.pair.EmittedResponse()
	case m.Op == wv.OpRead:
		l.pair.EmittedRead()
	default:
		if m.Flags&nd.OpSilentSuccess == 0 {
			w.awaitAll()
		}
		l.pair.Emitted(w.produced)
		if h&loneFlag != 0 && l.reply.takesTurns && l.isPolled && !l.pair.HasPolledNeighbour() {
			l.reply.expect()
		}
	}
	return int(w.lastSize)
}

// plan decides on a record that is long, or would end beyond w.planned. It returns the
// header and the position of the next, which is 0 if the ring has no room.
func (l *ringLink) plan(w *writer, m *soft.Message, outgrowsBody bool) (header, uint64) {
	form, position, offset := &recordForms[m.Op%8], w.produced, w.produced%ringSize
	h, length, next := form.header, uint64(m.Length-m.Done)&form.lengthMask, position+lineSize
	if outgrowsBody {
		if limit := min(fragmentSize(m.Length), ringSize-lineSize-offset); length > limit {
			h, length = h&^lastFlag, limit
		}
		next = position + recordSize(length)
	}
	h |= header(length) << lengthShift
	if m.Length > maxCached {
		h |= uncachedFlag
	}
	size := next - position
	isLight := uint64(w.acked.Load()) == position && h&lastFlag != 0 && offset+size >= max(lightLap, 3*size)
	if isLight || offset+size == ringSize-lineSize {
		h, next = h|wrapFlag, nextLap(next)
	}
	if next > w.limit() && (!l.readAck(w.stream) || next > w.limit()) {
		return 0, 0
	}
	w.planned = min(w.limit(), next+lightLap, nextLap(next+1)-2*lineSize)
	if offset+size > 2*lightLap && !l.trim.Running() {
		l.trim.Start(l.pair, trimTime, l.onTrim)
	}
	return h, next
}

func fragmentSize(messageLength int) uint64 {
	return uint64(min(max(messageLength/fragmentsPerMessage, minFragment), maxFragment) &^ (lineSize - 1))
}

// prefetch takes back the lines that the next records need, if they are like the
// last, but for the first, on which the reader spins.
func (w *writer) prefetch() {
	from := max(w.prefetched, w.produced+lineSize)
	to := min(w.produced+min(w.lastSize, maxWriteAhead)&^(lineSize-1)+minWriteAhead, w.limit()+lineSize, nextLap(from+1))
	if from < to {
		cpu.WillWrite(w.ring[from%ringSize:][:to-from])
		w.prefetched = to
	}
}

// trimRings gives back the pages of rings that have been idle since it last looked.
func (l *ringLink) trimRings() {
	l.readAcks()
	for s := range l.writers {
		if w := &l.writers[s]; w.trimmed != w.produced || uint64(w.acked.Load()) != w.produced {
			w.trimmed = w.produced
			l.trim.Start(l.pair, trimTime, l.onTrim)
		} else {
			_ = unix.Madvise(w.ring[:], unix.MADV_REMOVE) // at worst the pages stay
		}
	}
}
