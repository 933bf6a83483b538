package shm

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// A Send or Write completes when the peer has consumed its last record, so its result is
// as true as on InfiniBand. The reader tells the writer its position in three places:
//
//   - In each record that it sends, which costs no cache miss.
//   - In acknowledged, on which the writer spins, so a store there costs a cache miss. The
//     reader skips it while a reply is likely, until a poll finds nothing else to do. A
//     ping-pong gains a quarter.
//   - In taken, at once. The writer seldom reads that, so the store is cheap. It covers a
//     reader that takes a message and then computes, stops or exits.
const (
	// A reader that owes an acknowledgement sends it after so many idle polls.
	pollsPerAck = 4
	// A look at taken costs the reader a cache miss at its next store.
	pollsPerTakenLook = 256
)

// Ready implements soft.Link.
func (l *link) Ready() bool {
	if l.duePauses.Load() != 0 {
		l.letWriterAhead()
	}
	if l.readers[requests].hasRecord() {
		return true
	}
	return l.isReadyOtherwise()
}

func (l *link) isReadyOtherwise() bool {
	if l.hasResponse() || l.awaitsReply.Load() != 0 && l.spinForReply() {
		return true
	}
	polls := l.idlePolls.Add(1)
	return polls%pollsPerAck == 0 && l.owesAck() || l.hasAwaitedAcks(polls%pollsPerTakenLook == 0)
}

// Sleep implements soft.Link. Each side publishes and then looks at the other's word, so at
// least one of them sees that there is work.
func (l *link) Sleep() {
	l.isPolled = false
	l.sendAck(&l.readers[requests])
	awaited := newResponses
	if !l.Receiver.IsWaiting() && !l.Responder.IsRefusing() {
		awaited |= newRequests
	}
	if l.writers[requests].awaitsAcks() || l.writers[responses].awaitsAcks() {
		awaited |= newAcks
	}
	if events(l.mine.asleep.Load()) != awaited {
		l.mine.asleep.Store(uint32(awaited))
	}
	if awaited&newRequests != 0 && l.readers[requests].hasRecord() || l.hasResponse() || l.hasAwaitedAcks(true) {
		l.pair.Again()
	}
}

// Wake implements soft.Link.
func (l *link) Wake() {
	l.isPolled = true
	l.mine.asleep.Store(0)
}

// announce wakes the peer if it sleeps for something that this side has published.
func (l *link) announce(published events) {
	if l.peerSleepsFor(published) {
		l.wakePeer()
	}
}

func (l *link) peerSleepsFor(published events) bool {
	l.fence.Add(1) // between the publishing and the look
	return events(l.peer.asleep.Load())&published != 0
}

func (l *link) owesAck() bool {
	r := &l.readers[requests]
	return r.told.Load() != r.position.Load()
}

// sendAck is publishAck that also wakes the peer.
func (l *link) sendAck(r *reader) {
	if r.position.Load() != r.told.Load() {
		l.publishAck(r)
		l.announce(newAcks)
	}
}

// publishAck tells the peer a reader's position, unless it knows that.
func (l *link) publishAck(r *reader) {
	if position := r.position.Load(); position != r.told.Load() {
		cpu.Sync()
		cpu.Publish(&l.mine.acknowledged[r.stream&1], uint64(position))
		r.told.Store(position)
	}
}

func (l *link) hasAwaitedAcks(alsoTaken bool) bool {
	for s := range l.writers {
		if w := &l.writers[s]; w.awaitsAcks() && w.isNews(&l.peer.acknowledged[s]) {
			return true
		}
	}
	w := &l.writers[requests]
	return alsoTaken && w.awaitsAcks() && w.isNews(&l.peer.taken)
}

// readAck frees a ring as far as the peer has consumed it, and reports whether that is
// further than before. A Transmit must follow, since it may have waited for that.
func (l *link) readAck(w *writer, alsoTaken bool) bool {
	if !w.hasUnacked() {
		return false
	}
	position := atomic.LoadUint64(&l.peer.acknowledged[w.stream&1])
	if alsoTaken && w.stream == requests && (position <= uint64(w.acked.Load()) || l.hungUp) {
		position = max(position, atomic.LoadUint64(&l.peer.taken))
	}
	switch {
	case position <= uint64(w.acked.Load()):
		return false
	case w.stream == requests:
		return l.acknowledgeRequests(position)
	case position > w.produced:
		return l.refuseAck(w, position)
	}
	cpu.Sync()
	w.acked.Store(int64(position))
	return true
}

//go:noinline
func (l *link) refuseAck(w *writer, position uint64) bool {
	l.malformed("the peer claims to have taken %d bytes of %d", position, w.produced)
	return false
}

// takeAck acts on the acknowledgement in a record. It fails if the peer claims too much.
func (l *link) takeAck(position uint64) bool {
	return position <= uint64(l.writers[requests].acked.Load()) || l.acknowledgeRequests(position)
}

// acknowledgeRequests frees their ring up to a later position than before. It fails likewise.
func (l *link) acknowledgeRequests(position uint64) bool {
	if position > l.writers[requests].produced {
		return l.refuseAck(&l.writers[requests], position)
	}
	cpu.Sync()
	l.writers[requests].acked.Store(int64(position))
	l.Requester.Acknowledged(position)
	return true
}
