package shm

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

const (
	// A longer message is cut up, so that one core copies a fragment out while the other copies the next in.
	// The extra line is for a header in front of a round size.
	maxFragment                      = 32<<10 + lineSize
	minFragment, fragmentsPerMessage = 4 << 10, 4
	// All but this much of a message lands past the cache, as it does from a card. It would push
	// its own start out. Sends of 64 MB gain a fifth.
	maxCached = 8 << 20
	// A ring that is empty starts a new lap from lightLap on, and so touches few pages. That costs
	// the reader a cache miss, and the writer lines that the reader has only just had. So a link that
	// is polled waits for polledLap and messagesPerLap. A ping-pong of 8 to 64 KiB gains a fifth.
	lightLap, polledLap = 2 << 10, 16 << 10
	messagesPerLap      = 64
	// A ring that has been idle this long gives its pages back, if a plan has found it
	// beyond minTrimmed.
	trimTime   = time.Second
	minTrimmed = 4 << 10
	// trailerRoom holds the trailers of a stream, and the gaps that may follow them.
	trailerRoom = 8 * lineSize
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
	hole       uint64 // where this lap passes the end marker of the last, which the reader may not have seen yet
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
	if w.ring.holds(next) {
		w.ring.at(next).header = 0
	}
	return w.ring.at(w.produced)
}

// plan revises the flags, the length and the size of a record for the rest of a message, which
// starts at an address of the target's. For the size it returns the position of the next record,
// or 0 if this one must wait for room.
func (l *link) plan(w *writer, h header, address uint64, sent, length int, size uint64) (_ header, _ int, next uint64) {
	if length > maxCached {
		h |= uncachedFlag
	}
	lap := uint64(lightLap)
	if l.isPolled {
		lap = max(polledLap, messagesPerLap*uint64(sent+length))
	}
	if offset := w.produced % ringSize; offset >= lap && offset < ringSize-polledLap && l.budget > 0 && l.isEmpty(w) {
		w.restart()
		h |= restartFlag
	}
	end := w.freeUpTo(w.produced)
	if limit := min(l.fragmentSize(w, sent, length), end-lineSize-w.produced); size > lineSize+limit {
		h, length, size = h&^lastFlag, sglist.WholeWords(address, int(limit)), lineSize+limit
	}
	switch next = w.produced + size; {
	case end == w.hole && next >= end-lineSize:
		h |= skipFlag
	case next == end-lineSize:
		h |= wrapFlag
	}
	next += h.gapAt(next)
	needed := next
	if l.pair.IsStream() && length > wv.TrailerSize {
		needed += trailerRoom
	}
	if needed > w.limit() && (!l.readAck(w, false) || needed > w.limit()) {
		w.awaitAll()
		return 0, 0, 0
	}
	if !l.spend(int(size)) {
		return 0, 0, 0
	}
	w.planned = min(w.limit()-trailerRoom, next+min(lap, polledLap)/2, w.freeUpTo(next)-2*lineSize)
	if w.produced%ringSize+size > minTrimmed && !l.trim.Running() {
		l.trim.Start(l.pair, trimTime, l.onTrim)
	}
	return h, length, next
}

// fragmentSize returns the limit for the next part of a message. A reader that waits for it gets
// a few even parts, and starts early. A ping-pong of 16 to 32 KiB gains a fifth.
func (l *link) fragmentSize(w *writer, sent, left int) uint64 {
	least := minFragment
	if l.stores.mayBypassCache() {
		least = 2 * minUncached
	}
	count := min((sent+left)/least, fragmentsPerMessage)
	isBehind := w.produced-uint64(w.acked.Load()) >= uint64(sent+2*minFragment)
	if count < 2 || isBehind || !l.isPolled {
		return maxFragment
	}
	return uint64(min(((sent+left-1)/count+lineSize)&^(lineSize-1), maxFragment))
}

// isEmpty reports whether the peer has consumed all of a ring.
func (l *link) isEmpty(w *writer) bool {
	if !w.awaitsAcks() { // Polls read acknowledgements only while some are awaited.
		l.readAck(w, false)
	}
	return !w.hasUnacked()
}

// restart ends the lap of an empty ring. All of the next lap is free, except the line of the end marker.
func (w *writer) restart() {
	w.hole, w.produced = w.produced+ringSize, nextLap(w.produced)
	w.acked.Store(int64(w.produced))
}

// publishRestart follows the first record of the new lap, so that the reader finds both at once.
func (w *writer) publishRestart(in *reader) {
	w.ring.at(w.hole).publish(header(kindEmpty)<<kindShift|wrapFlag, w.hole-ringSize, in)
}

// freeUpTo returns the position that a record which starts at another must not go beyond.
func (w *writer) freeUpTo(start uint64) uint64 {
	if w.hole > start {
		return w.hole
	}
	return nextLap(start + 1)
}

// trimRings gives back the pages of rings that have been idle since it last looked.
func (l *link) trimRings() {
	for s := range l.writers {
		w := &l.writers[s]
		if l.readAck(w, true); w.trimmed != w.produced || w.hasUnacked() {
			w.trimmed = w.produced
			l.trim.Start(l.pair, trimTime, l.onTrim)
		} else if w.produced > 0 {
			_ = unix.Madvise(w.ring[:], unix.MADV_REMOVE) // at worst the pages stay
		}
	}
}
