package shm

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// The peer acknowledges requests in two ways: in each record that it sends, which
	// costs no cache miss, and in its consumed. A look at that takes its cache line away
	// and slows the peer down, so a poller looks only once in so many polls.
	pollsPerAckLook = 4

	// A reader that spins at the head of a stream takes each line from the writer before
	// it is written. So once it has caught up, after at most maxCaughtUp bytes, it pauses
	// for about half a microsecond to let the writer get ahead.
	maxCaughtUp    = 4096
	caughtUpPauses = 24
)

// A ringLink is a soft.Link in version 2 of the format. A Send or Write completes
// when the peer has consumed its last record, so its result is as true as on InfiniBand.
type ringLink struct {
	link
	readers [2]reader
	writers [2]writer

	hasCaughtUp cpu.Hint
	budget      int // what the present Transmit may still move
	stores      storeChoice
	reply       reply
	ackLookIn   cpu.Hint // polls until the next look at the peer's consumed
	trim        soft.Timer
	onTrim      func()
}

func newRingLink(shared *area, r role) (*ringLink, *link) {
	l := &ringLink{link: link{mine: &shared.sides[r].side, peer: &shared.sides[1-r].side}}
	for s := range l.readers {
		l.readers[s].stream, l.writers[s].stream = stream(s), stream(s)
		l.readers[s].consumed = &l.mine.consumed[s]
		l.readers[s].ring, l.writers[s].ring = &shared.rings[1-r][s], &shared.rings[r][s]
	}
	l.writers[requests].news, l.writers[responses].news = newRequests, newResponses
	l.onTrim = l.trimRings
	return l, &l.link
}

// Ready implements soft.Link.
func (l *ringLink) Ready() bool {
	if l.hasCaughtUp.Load() != 0 {
		l.hasCaughtUp.Store(0)
		for range caughtUpPauses {
			cpu.Pause()
		}
	}
	if l.reply.isDue() || l.readers[requests].hasRecord() || l.readers[responses].hasRecord() {
		return true
	}
	if !l.awaitsAcks() || l.ackLookIn.Add(-1) > 0 {
		return false
	}
	l.ackLookIn.Store(pollsPerAckLook)
	return l.hasAwaitedAcks()
}

func (l *ringLink) awaitsAcks() bool {
	return l.writers[requests].awaitsAcks() || l.writers[responses].awaitsAcks()
}

func (l *ringLink) hasAwaitedAcks() bool {
	for s := range l.writers {
		if w := &l.writers[s]; w.awaitsAcks() && atomic.LoadUint64(&l.peer.consumed[s]) > uint64(w.acked.Load()) {
			return true
		}
	}
	return false
}

// Sleep implements soft.Link.
func (l *ringLink) Sleep() {
	awaited := newResponses
	if !l.pair.LacksReceive() {
		awaited |= newRequests
	}
	if l.awaitsAcks() {
		awaited |= newAcks
	}
	l.sleepFor(awaited)
	if awaited&newRequests != 0 && l.readers[requests].hasRecord() || l.readers[responses].hasRecord() || l.hasAwaitedAcks() {
		l.pair.Again()
	}
}

// readAcks is readAck for both streams. A Transmit must follow, since either may have waited.
func (l *ringLink) readAcks() bool {
	moved := l.readAck(requests)
	return l.readAck(responses) || moved
}

// readAck looks at the peer's consumed, and reports whether that has news.
func (l *ringLink) readAck(s stream) bool {
	position := atomic.LoadUint64(&l.peer.consumed[s])
	return position > uint64(l.writers[s].acked.Load()) && l.acknowledge(&l.writers[s], position)
}

// acknowledge frees a ring up to a later position than before, unless that is false.
func (l *ringLink) acknowledge(w *writer, position uint64) bool {
	if position > w.produced {
		l.malformed("the peer claims to have taken %d bytes of %d", position, w.produced)
		return false
	}
	cpu.Sync()
	w.acked.Store(int64(position))
	if w.stream == requests {
		l.pair.Acknowledged(position)
	}
	return true
}

// End implements soft.Link.
func (l *ringLink) End(end soft.End) {
	if !end.ByPeer { // otherwise Receive has looked, and blamed by what it saw
		l.readAcks()
	}
	// A fault may have ended the pass before these.
	l.publishConsumed(&l.readers[requests])
	cpu.Publish(&l.mine.copying, 0)
	l.trim.Stop()
	l.end(end)
}
