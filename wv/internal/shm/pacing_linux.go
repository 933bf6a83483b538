package shm

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

// A reader that looks at a cache line takes it from the writer. These rules time the looks and
// the writes. Each comment names the work that gains from its rule.

const (
	// maxPrefetched is the longest fragment whose lines are best moved together with its header's.
	maxPrefetched = 768
	// replyLooks take about a microsecond.
	replyLooks = 48
	// The delay before the first of them counts in steps, and is at most a quarter as long.
	stepsPerPause, stepsIfEarly = 16, 4
	maxReplyDelay               = replyLooks / 4 * stepsPerPause
	// A reader has caught up with a stream if it finds no record after at most maxCaughtUp bytes.
	// It then pauses for half a microsecond to one, by the length of the records.
	maxCaughtUp                          = 16 << 10
	minCaughtUpPauses, maxCaughtUpPauses = 24, 56
	bytesPerPause                        = 128
	// In a stream, a writer takes back the lines for another record like the last, up to
	// maxWriteAhead bytes, and minWriteAhead more.
	maxWriteAhead = 1024
	minWriteAhead = 640
)

// prefetchSize returns how much of a record to prefetch, given the length of its fragment.
func prefetchSize(length int) uint64 {
	if length <= bodySize || length > maxPrefetched {
		return lineSize
	}
	return lineSize + uint64(length)
}

// replyLines returns those for a reply like the last message. The reader starts to take them from the peer
// while the program deals with that message. With spinForReply, a ping-pong of up to 512 B gains a fifth or more.
func (l *link) replyLines() (first *byte, size uint64) {
	w := &l.writers[requests]
	return &w.ring[w.produced%ringSize], prefetchSize(l.lastHeader.length())
}

// beginReply notes that the next request answers the peer's last.
func (l *link) beginReply() {
	l.takesTurns = false
	l.awaitsReply.Store(int64(l.lastHeader))
}

// spinForReply waits briefly for a message like the last, and reports whether it came. It
// holds no lock. An early look would take back the lines that the peer has taken, so it
// puts off the first until about four of five replies have been there by then.
func (l *link) spinForReply() bool {
	in, size := &l.readers[requests], prefetchSize(header(l.awaitsReply.Load()).length())
	l.awaitsReply.Store(0)
	if l.pair.HasPolledNeighbour() { // which would have to wait
		return false
	}
	delay := l.replyDelay.Load()
	for range delay / stepsPerPause {
		cpu.Pause()
	}
	for look := range replyLooks {
		cpu.WillRead(&in.ring[uint64(in.position.Load())%ringSize], size)
		if in.hasRecord() {
			l.replyDelay.Store(nextReplyDelay(delay, look > 0))
			return true
		}
		cpu.Pause()
	}
	return false
}

func nextReplyDelay(delay int64, wasEarly bool) int64 {
	if wasEarly {
		return min(delay+stepsIfEarly, maxReplyDelay)
	}
	return max(delay-1, 0)
}

func (l *link) noteCaughtUp() {
	if l.lastHeader.isLast() { // The rest of a message is wanted at once.
		l.duePauses.Store(int64(min(minCaughtUpPauses+l.lastHeader.length()/bytesPerPause, maxCaughtUpPauses)))
	}
}

// letWriterAhead keeps a reader from taking each line of a stream before it is written. Streams
// of up to 8 KiB gain 10 to 35%.
func (l *link) letWriterAhead() {
	pauses := l.duePauses.Load()
	l.duePauses.Store(0)
	for range pauses {
		cpu.Pause()
	}
}

// needsLines reports whether writeAhead is due after a record.
func (w *writer) needsLines(h header) bool {
	return h&loneFlag == 0 && w.produced+uint64(h.length())+2*lineSize > w.prefetched && h.length() < sglist.MinUnfetched
}

// writeAhead takes back the lines that the next records need, but for the first, on which
// the reader may spin. A stream of 1 KiB Sends gains a third.
func (w *writer) writeAhead(length uint64) {
	from := max(w.prefetched, w.produced+lineSize)
	to := min(w.produced+min(length, maxWriteAhead)&^(lineSize-1)+minWriteAhead, w.limit()+lineSize, nextLap(from+1))
	if from < to {
		cpu.WillWrite(&w.ring[from%ringSize], to-from)
		w.prefetched = to
	}
}
