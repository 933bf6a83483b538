package shm

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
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
	// A ring that has been idle this long gives its pages back, if a plan has found it
	// beyond minTrimmed.
	trimTime   = 250 * time.Millisecond
	minTrimmed = 4 << 10
)

// A writer finds room for records in one of our rings.
type writer struct {
	ring   *ring
	stream stream

	// Positions.
	produced   uint64
	acked      cpu.Hint // changes only under the lock
	awaited    cpu.Hint // likewise; somebody waits for the acknowledgements up to here
	planned    uint64   // records that end by here need no plan
	prefetched uint64
	lastSize   uint64 // of a record
	trimmed    uint64 // what produced was when the trim timer last looked
}

func (w *writer) hasUnacked() bool { return w.produced != uint64(w.acked.Load()) }
func (w *writer) awaitsAcks() bool { return w.awaited.Load() > w.acked.Load() }

// isNews reports whether a word of the peer's acknowledges more than w knows.
func (w *writer) isNews(position *uint64) bool {
	return atomic.LoadUint64(position) > uint64(w.acked.Load())
}

// awaitAll has the link ready, or woken, for every acknowledgement that is due.
func (w *writer) awaitAll() { w.awaited.Store(int64(w.produced)) }

// limit returns the last position that is free for a header.
func (w *writer) limit() uint64 { return uint64(w.acked.Load()) + ringSize - lineSize }

// claim returns the record at w's position, given the position of the one after it.
func (w *writer) claim(next uint64) *record {
	if _, isStale := w.ring.at(next).load(next); isStale {
		w.ring.at(next).header = 0
	}
	return w.ring.at(w.produced)
}

// A message is what plan needs to know of a request or response.
type message struct {
	address      uint64 // in the target's memory, or 0
	length, sent int
}

// plan revises the flags, the length and the size of a record for the rest of a message. For
// the size it returns the position of the next record, or 0 if this one must wait for room.
func (l *link) plan(w *writer, h header, m message, length int, size uint64) (_ header, _ int, next uint64) {
	offset := w.produced % ringSize
	if limit := min(l.fragmentSize(w, m), ringSize-lineSize-offset); size > lineSize+limit {
		h, length, size = h&^lastFlag, sglist.WholeWords(m.address+uint64(m.sent), int(limit)), lineSize+limit
	}
	if m.length > maxCached && off&xUncached == 0 {
		h |= uncachedFlag
	}
	next = w.produced + size
	isLight := !w.hasUnacked() && h.isLast() && offset+size >= max(lightLap, 3*size)
	if isLight || offset+size == ringSize-lineSize {
		h, next = h|wrapFlag, nextLap(next)
	}
	if next > w.limit() && (!l.readAck(w, false) || next > w.limit()) {
		w.awaitAll()
		return 0, 0, 0
	}
	if !l.spend(int(size)) {
		return 0, 0, 0
	}
	w.planned = min(w.limit(), next+2*minFragment, nextLap(next+1)-2*lineSize)
	if offset+size > minTrimmed && !l.trim.Running() {
		l.trim.Start(l.pair, trimTime, l.onTrim)
	}
	return h, length, next
}

// fragmentSize cuts a message evenly, since a short last fragment costs as much as a long one.
func (l *link) fragmentSize(w *writer, m message) uint64 {
	least := minFragment
	if l.stores.mayBypassCache() && off&xStores == 0 {
		least = minUncachedFragment
	}
	count := uint32(min(m.length/least, fragmentsPerMessage))
	// A reader that still has earlier messages to copy gains nothing from an early start.
	isBehind := w.produced-uint64(w.acked.Load()) >= uint64(m.sent)+2*minFragment && off&xBehind == 0
	if count < 2 || isBehind || off&xSplit != 0 {
		return maxFragment
	}
	return uint64(min(((uint32(m.length)-1)/count+lineSize)&^(lineSize-1), maxFragment))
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
func (l *link) trimRings() {
	for s := range l.writers {
		w := &l.writers[s]
		if l.readAck(w, true); w.trimmed != w.produced || w.hasUnacked() {
			w.trimmed = w.produced
			l.trim.Start(l.pair, trimTime, l.onTrim)
		} else {
			_ = unix.Madvise(w.ring[:], unix.MADV_REMOVE) // at worst the pages stay
		}
	}
}
