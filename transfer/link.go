package transfer

import (
	"context"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/spin"
)

const (
	// silentTicks is how many ticks in a row may pass without an answer. Ticks are counted, and not
	// time, so that a pause of this process fails no link.
	silentTicks = 2
	// lastLinkTicks is how long a peer's only link may finish no batch, while it answers probes.
	lastLinkTicks = 10
	// Once in a round, the dialler asks for the peer's addresses, and an idle only link is probed.
	ticksPerRound = 4
)

// A link is the two connections of a rail. doc.go has its states.
type link struct {
	peer          *Peer
	id, peerLink  linkID // each side names its own end
	peerEngine    engineID
	local, remote netip.AddrPort
	control, data connection
	open          context.Context // ends when it fails
	stop          context.CancelFunc
	sealed        chan struct{}

	// Peer.mu guards the rest.
	rail    *rail
	failure error
	ticks   int
	frames
	batches
	pace    pace
	grants  map[segmentID]*grant  // the peer's, to this side
	granted map[*Segment]struct{} // this side's, to the peer
	fencing map[linkID]struct{}   // the fences that it has asked for, until they are confirmed

	unanswered int // ticks that a probe has waited, since the peer last took a frame
	stalled    int // ticks with batches in flight, since one last finished
}

func (p *Peer) newLink() *link {
	return &link{
		peer: p, id: newID[linkID](), sealed: make(chan struct{}), frames: frames{asked: map[uint64]replyFunc{}},
		grants: map[segmentID]*grant{}, granted: map[*Segment]struct{}{}, fencing: map[linkID]struct{}{},
	}
}

// attach puts a connected link to use.
func (p *Peer) attach(l *link, r *rail) {
	l.open, l.stop = context.WithCancel(context.Background())
	l.rail, r.link, l.isProbeDue = r, l, true
	l.pace.init(p.fastestRate())
	l.initLanes()
	r.stats.Local, r.stats.Remote, r.stats.Provider = l.local, l.remote, l.data.adapter.Provider()
	l.label(r.number)
	l.showToRaceDetector()
	p.links = append(p.links, l)
	if known := *p.domains.Load(); !slices.Contains(known, l.data.domain) {
		known = append(slices.DeleteFunc(slices.Clone(known), (*domain).isRemoved), l.data.domain)
		p.domains.Store(&known)
	}
	e := p.engine
	e.mu.Lock()
	e.links[l.id] = l
	e.mu.Unlock()
	background.GoIn(&e.running, func() {
		l.receiveFrames()
		l.dismantle()
	})
	p.dispatch()
}

func (l *link) tick() {
	p, patience := l.peer, silentTicks
	if len(p.links) == 1 {
		patience = lastLinkTicks
	}
	if l.inFlight.len() > 0 {
		l.stalled++
	}
	if l.isProbeDue || l.probe != 0 {
		l.unanswered++
	}
	if l.unanswered >= silentTicks || l.stalled > patience {
		l.fail(errSilent)
	}
	if l.failure != nil {
		return
	}
	l.pace.tick(p.fastestRate())
	l.ticks++
	isRound := l.ticks%ticksPerRound == 0
	isBusy := l.inFlight.len()+len(l.asked)+p.outgoing.unacknowledged.len()+p.outgoing.waiting.length > 0
	if l.probe == 0 && (isRound || isBusy || len(p.links) > 1) {
		l.isProbeDue = true
	}
	if isRound && p.isDialler && l == p.links[0] && l.hasRoomToAsk() {
		l.askForAddresses()
	}
}

// fail takes l out of use, once. Its goroutine then dismantles it.
func (l *link) fail(cause error) {
	if l.failure != nil {
		return
	}
	p := l.peer
	l.failure, l.rail.link, l.rail.stats.LastError = cause, nil, cause
	l.stop()
	if len(p.links) > 0 && p.links[0] == l {
		p.outgoing.rewind()
	}
	if p.links = slices.DeleteFunc(p.links, func(other *link) bool { return other == l }); len(p.links) == 0 {
		p.downSince, p.downCause, p.connectError = spin.Now(), cause, nil
	}
	if slices.ContainsFunc(l.inFlight.all(), func(b batch) bool { return b.isWrite }) {
		p.engine.requireFence(l.peerEngine, l.peerLink)
	}
	l.dropRequests()
	p.dispatch()
}

func (l *link) failUnlocked(cause error) {
	l.peer.mu.Lock()
	defer l.peer.mu.Unlock()
	l.fail(cause)
}

// dismantle takes a failed link through its remaining states.
func (l *link) dismantle() {
	p, e := l.peer, l.peer.engine
	if !l.data.stagesAll { // Such a device has no caller's buffer, and may take seconds to flush.
		l.data.pair.Flush()
	}
	p.mu.Lock()
	l.returnBatches()
	p.dispatch()
	p.mu.Unlock()

	l.data.pair.Close()
	close(l.sealed)
	l.hideFromRaceDetector()
	e.mu.Lock()
	delete(e.links, l.id)
	e.mu.Unlock()
	l.closeConnections()
	for s := range l.granted {
		s.forget(l)
	}
}

func (l *link) closeConnections() {
	l.control.close()
	l.data.close()
}
