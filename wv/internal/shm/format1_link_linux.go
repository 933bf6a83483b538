package shm

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// A slotLink is a soft.Link in version 1 of the format. It lends memory, but does
// not borrow any, and reads acknowledgements only from the peer's consumed.
type slotLink struct {
	link
	slotWriter

	peerRing     *[slotCount]slot
	peerShortcut *shortcut
	peerBulk     *[bulkSize]byte
	consumed     cpu.Hint // slots; changes only under the lock
	unbundled    int      // the Sends of the next slot that have been taken
}

func newSlotLink(shared *slotArea, r role) (*slotLink, *link) {
	l := &slotLink{
		link:       link{mine: &shared.sides[r].side, peer: &shared.sides[1-r].side},
		slotWriter: slotWriter{ring: &shared.rings[r], bulk: &shared.bulks[r]},
		peerRing:   &shared.rings[1-r], peerShortcut: &shared.sides[1-r].shortcut, peerBulk: &shared.bulks[1-r],
	}
	return l, &l.link
}

// next returns the peer's next slot and its header, or nil.
func (l *slotLink) next() (*slot, slotHeader) {
	consumed := uint64(l.consumed.Load())
	s := &l.peerRing[consumed%slotCount]
	if h := s.load(); h.follows(consumed) {
		return s, h
	}
	if l.peerShortcut.number.Load() == consumed+1 {
		s = l.peerShortcut.slot()
		return s, s.load()
	}
	return nil, 0
}

func (l *slotLink) hasAcks() bool {
	return atomic.LoadUint64(&l.peer.consumed[0]) > uint64(l.acked.Load())
}

// PeerLacksExtensions implements soft.LimitedLink.
func (l *slotLink) PeerLacksExtensions() error {
	return fault.New(nd.NotSupported, "the peer's release of the SDK has no atomics or immediate data (it speaks shm format 1); rebuild it with a later one")
}

// Ready implements soft.Link.
func (l *slotLink) Ready() bool {
	s, _ := l.next()
	return s != nil || l.hasAcks()
}

// Sleep implements soft.Link.
func (l *slotLink) Sleep() {
	var awaited news
	if !l.pair.LacksReceive() {
		awaited |= newRequests
	}
	if uint64(l.acked.Load()) != l.produced {
		awaited |= newAcks
	}
	l.sleepFor(awaited)
	if s, _ := l.next(); awaited&newRequests != 0 && s != nil || l.hasAcks() {
		l.pair.Again()
	}
}

// Receive implements soft.Link. A whole ring is little enough for one pass.
func (l *slotLink) Receive() (moved bool) {
	for range slotCount {
		s, h := l.next()
		cpu.Sync()
		if s == nil || l.pair.Ended() {
			break
		}
		if l.noteRequest(); !l.take(s, h) {
			break
		}
		cpu.Sync()
		atomic.StoreUint64(&l.mine.consumed[0], uint64(l.consumed.Add(1)))
		l.announce(newAcks)
		moved = true
	}
	moved = l.readAcks() || moved
	if l.hungUp {
		l.peerEnded(farewell(l.peer.farewell.Load()))
	}
	return moved
}

// take acts on one slot, and reports whether it is done with.
func (l *slotLink) take(s *slot, h slotHeader) bool {
	k, data := h.kind(), s.body[:]
	switch {
	case k == kindBundle:
		return l.takeBundle(s, h)
	case k == kindRead:
		return l.placeRDMA(h.inVersion2(), (*[bodySize]byte)(s.body[:]), nil)
	case k.hasTarget():
		data = data[targetSize:]
	}
	if h&slotBulkFlag != 0 {
		data = l.peerBulk[min(le.Uint32(data), bulkSize):]
	}
	if h.length() > len(data) {
		l.malformed("a slot claims %d bytes, and has room for %d", h.length(), len(data))
		return false
	}
	if k == kindSend {
		return l.placeSend(h.inVersion2(), data[:h.length()])
	}
	return l.placeRDMA(h.inVersion2(), (*[bodySize]byte)(s.body[:]), data[:h.length()])
}

// placeSend also counts the Sends, which a farewell names in this version.
func (l *slotLink) placeSend(h header, data []byte) bool {
	done := l.pair.DeliverSend(data, h.copyMode(), h&lastFlag != 0, h&solicitedFlag != 0)
	if done && h&lastFlag != 0 {
		l.messages++
	}
	return done
}

func (l *slotLink) takeBundle(s *slot, h slotHeader) bool {
	size, count := h.length()&0xff, h.length()>>8
	if count <= l.unbundled || max(size, 1)*count > len(s.body) {
		l.malformed("a bundle claims %d Sends of %d bytes", count, size)
		return false
	}
	for ; l.unbundled < count; l.unbundled++ {
		if !l.placeSend(lastFlag, s.body[l.unbundled*size:][:size]) {
			return false
		}
	}
	l.unbundled = 0
	return true
}

// End implements soft.Link.
func (l *slotLink) End(end soft.End) {
	if !end.ByPeer { // otherwise Receive has looked, and blamed by what it saw
		l.readAcks()
	}
	l.trim.Stop()
	l.end(end)
}
