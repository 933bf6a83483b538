package shm

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// A message is cut into up to this many fragments, within these sizes, so that
	// one core copies a fragment out while the other copies the next in.
	fragmentsPerMessage = 4
	minFragment         = 4 << 10
	minUncachedFragment = 16 << 10 // stores past the cache end in a fence, which takes about 1 µs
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
	// A ring that has been idle this long gives its pages back, if a plan has found it
	// beyond minTrimmed. Light traffic is planned once a lap, and so pays no more often.
	trimTime   = 250 * time.Millisecond
	minTrimmed = 4 << 10
)

// A writer fills one of our rings.
type writer struct {
	ring   *ring
	stream stream
	news   news // that its records are to a sleeping reader
	// Positions.
	produced   uint64
	acked      cpu.Hint // changes only under the lock
	awaited    cpu.Hint // likewise; somebody waits for the acknowledgements up to here
	planned    uint64   // short records that end by here need no plan
	prefetched uint64
	lastSize   uint64 // of a record
	trimmed    uint64 // what produced was when the trim timer last looked
}

func (w *writer) hasUnacked() bool { return w.produced != uint64(w.acked.Load()) }

func (w *writer) awaitsAcks() bool { return w.awaited.Load() > w.acked.Load() }

// awaitAll has the link ready, or woken, for every acknowledgement that is due.
func (w *writer) awaitAll() { w.awaited.Store(int64(w.produced)) }

// limit returns the last position that is free for a header.
func (w *writer) limit() uint64 { return uint64(w.acked.Load()) + ringSize - lineSize }

// Transmit implements soft.Link.
func (l *ringLink) Transmit(*wv.Request) (moved bool) {
	w := &l.writers[requests]
	if l.reply.takesTurns { // the reader is spinning on these
		cpu.WillWrite(&w.ring[w.produced%ringSize], likelySize(w.lastSize))
	}
	if l.peer.farewell.Load() != 0 {
		l.noticeFarewell()
		return false
	}
	l.budget = transmitBudget
	before := w.produced
	for l.pair.HasRequests() {
		m := l.pair.NextRequest()
		if m == nil { // a Bind, say, which waits for the requests before it
			w.awaitAll()
			break
		}
		if m.Op == wv.OpSend || len(l.borrowed) == 0 && l.copied == 0 {
			if !l.putRecord(w, m) {
				break
			}
		} else if !l.readOrWrite(m) {
			break
		}
	}
	moved = w.produced != before
	if moved && l.peerSleepsFor(newRequests) {
		l.wakePeer()
	}
	return l.pair.HasResponses() && l.transmitResponses() || moved || l.budget < transmitBudget
}

func (l *ringLink) transmitResponses() (moved bool) {
	for m := l.pair.NextResponse(); m != nil && l.putRecord(&l.writers[responses], m); m = l.pair.NextResponse() {
		moved = true
	}
	if moved {
		l.announce(newResponses)
	}
	return moved
}

// spend counts bytes that the pass is about to move, and reports whether it may.
// Otherwise it makes sure of another pass.
func (l *ringLink) spend(bytes int) bool {
	if l.budget <= 0 {
		l.pair.Again()
		return false
	}
	l.budget -= bytes
	return true
}

// putRecord sends the next fragment of m, and reports whether it could.
func (l *ringLink) putRecord(w *writer, m *soft.Message) bool {
	h, start, length := lastFlag, kindSend.dataOffset(), m.Length-m.Done
	if m.Op == wv.OpSend {
		h |= header(m.Flags&nd.OpSendAndSolicitEvent) * (solicitedFlag / header(nd.OpSendAndSolicitEvent))
	} else {
		h, start = h|header(kindOf(m))<<kindShift, kindOf(m).dataOffset()
		if m.Op != wv.OpWrite && m.Op.Fetches() {
			length = 0
		}
	}
	start, size := layOut(start, length)
	next := w.produced + size
	if next > w.planned || length >= 2*minFragment {
		if h, length, next = l.plan(w, m, h, length, size); next == 0 {
			return false
		}
	}
	ring, position := w.ring, w.produced
	h |= header(length)<<lengthShift | tagOf(position)
	if !w.hasUnacked() && h&lastFlag != 0 {
		h |= loneFlag
	}
	if stale := ring.at(next); stale.load().isAt(next) {
		stale.header = 0
	}
	rec := ring.at(position)
	w.produced, w.lastSize = next, start+uint64(length)
	if m.Op == wv.OpWrite {
		putTarget(rec.body[:], m)
	} else if m.Op != wv.OpSend {
		h |= l.putParameters(&rec.body, m)
	}
	if m.Length < minTimedMessage {
		sglist.Gather(rec.bytes(start, length), m.SGList, m.Done, sglist.Local)
	} else {
		l.stores.fill(rec.bytes(start, length), m)
	}
	rec.ack = uint64(l.readers[requests].position.Load())
	cpu.Sync()
	cpu.Publish(&rec.header, uint64(h))

	switch {
	case h&lastFlag == 0:
		m.Done += h.length()
		l.announce(w.news) // the peer can start on this fragment
	case m.Op == wv.OpSend || m.Op == wv.OpWrite || m.Op == wv.OpWriteWithImmediate:
		if m.Flags&nd.OpSilentSuccess == 0 {
			w.awaitAll()
		}
		l.pair.Emitted(w.produced)
		if h&loneFlag != 0 && l.reply.takesTurns && l.isPolled && !l.pair.HasPolledNeighbour() {
			l.reply.expect()
		}
	default:
		l.pair.EmittedMessage(m, w.produced)
	}
	if w.prefetched < w.produced+w.lastSize+lineSize {
		w.prefetch()
	}
	return true
}

// plan revises the flags, the length and the size of a record that is long, or would end beyond
// w.planned. For the size it returns the position of the next, or 0 if the record must wait.
func (l *ringLink) plan(w *writer, m *soft.Message, h header, length int, size uint64) (_ header, _ int, next uint64) {
	position, offset := w.produced, w.produced%ringSize
	if limit := min(l.fragmentSize(w, m), ringSize-lineSize-offset); size > lineSize+limit {
		h, length, size = h&^lastFlag, int(limit), lineSize+limit
	}
	if m.Length > maxCached {
		h |= uncachedFlag
	}
	next = position + size
	isLight := !w.hasUnacked() && h&lastFlag != 0 && offset+size >= max(lightLap, 3*size)
	if isLight || offset+size == ringSize-lineSize {
		h, next = h|wrapFlag, nextLap(next)
	}
	if next > w.limit() && (!l.readAck(w.stream) || next > w.limit()) {
		w.awaitAll()
		return 0, 0, 0
	}
	if !l.spend(int(size)) {
		return 0, 0, 0
	}
	w.planned = min(w.limit(), next+lightLap, nextLap(next+1)-2*lineSize)
	if offset+size > minTrimmed && !l.trim.Running() {
		l.trim.Start(l.pair, trimTime, l.onTrim)
	}
	return h, length, next
}

// fragmentSize cuts a message evenly, since a short last fragment costs as much as a long one.
func (l *ringLink) fragmentSize(w *writer, m *soft.Message) uint64 {
	least := minFragment
	if l.stores.mayBypassCache() {
		least = minUncachedFragment
	}
	count := uint32(min(m.Length/least, fragmentsPerMessage))
	// A reader that still has earlier messages to copy gains nothing from an early start.
	isBehind := w.produced-uint64(w.acked.Load()) >= uint64(m.Done)+2*minFragment
	if count < 2 || isBehind {
		return maxFragment
	}
	return uint64(min(((uint32(m.Length)-1)/count+lineSize)&^(lineSize-1), maxFragment))
}

// prefetch takes back the lines that the next records need, if they are like the
// last, but for the first, on which the reader spins.
func (w *writer) prefetch() {
	from := max(w.prefetched, w.produced+lineSize)
	to := min(w.produced+min(w.lastSize, maxWriteAhead)&^(lineSize-1)+minWriteAhead, w.limit()+lineSize, nextLap(from+1))
	if from < to {
		cpu.WillWrite(&w.ring[from%ringSize], to-from)
		w.prefetched = to
	}
}

// trimRings gives back the pages of rings that have been idle since it last looked.
func (l *ringLink) trimRings() {
	l.readAcks()
	for s := range l.writers {
		if w := &l.writers[s]; w.trimmed != w.produced || w.hasUnacked() {
			w.trimmed = w.produced
			l.trim.Start(l.pair, trimTime, l.onTrim)
		} else {
			_ = unix.Madvise(w.ring[:], unix.MADV_REMOVE) // at worst the pages stay
		}
	}
}
