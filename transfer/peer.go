package transfer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/internal/label"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	// tickPeriod spaces a link's probes, and the looks for silence and outages.
	tickPeriod = 500 * time.Millisecond
	// goodbyeLimit bounds Close's wait for the peer to hear of it.
	goodbyeLimit = 100 * time.Millisecond
)

// A Peer is another engine: one that was dialled, or the sender of a [Message]. Its
// methods are safe for concurrent use.
type Peer struct {
	engine    *Engine
	isDialler bool
	learnt    chan struct{}             // closed once the dialler knows the peer's addresses
	domains   atomic.Pointer[[]*domain] // those that its links have used; replaced under mu
	open      context.Context
	stop      context.CancelCauseFunc
	unlist    func() // from nddebug

	mu           sync.Mutex
	closed       error     // why
	remoteEngine engineID  // only the dialler changes this, and holds Engine.mu too
	session      sessionID // 0 while the dialler needs a new one
	rails        []*rail
	links        []*link       // those that are up, oldest first
	downSince    time.Duration // when the last one failed
	downCause    error         // and why
	connectError error         // why the dialler's last attempt since then has failed
	abandoned    int           // raised when a call fails links, and lowered by each tick
	timer        *time.Timer

	transfers [laneCount]queue // Reads and Writes with bytes that no link has taken
	opens     queue
	remotes   map[segmentID]*Remote
	outgoing  outgoing
	incoming  incoming
}

// start lists a new peer in its engine.
func (p *Peer) start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return fault.Closed("engine")
	}
	p.open, p.stop = context.WithCancelCause(context.Background())
	p.remotes, p.downSince, p.timer = map[segmentID]*Remote{}, spin.Now(), time.AfterFunc(tickPeriod, p.tick)
	p.domains.Store(new([]*domain))
	p.unlist = label.ListPeer(p.describe)
	e.peers[p] = struct{}{}
	if !p.isDialler {
		e.accepted[p.session] = p
	}
	return nil
}

func (p *Peer) isMissing() bool { return p == nil || p.engine == nil }

func (p *Peer) railNumbered(number uint8) *rail {
	for _, r := range p.rails {
		if r.number == number {
			return r
		}
	}
	return nil
}

// dispatch starts all that can start. It follows every change that may allow more.
func (p *Peer) dispatch() {
	isFenced := p.awaitFences()
	if len(p.links) > 0 && !isFenced {
		for p.opens.first != nil && p.links[0].hasRoomToAsk() {
			p.links[0].askToOpen(p.opens.first)
		}
	}
	for i := 0; i < len(p.links); i++ { //nolint:intrange // A link may fail meanwhile, and then dispatches again.
		l := p.links[i]
		l.offerWork()
		l.transmit()
	}
}

// eachQueued calls f, which may take the call out of its queue.
func (p *Peer) eachQueued(f func(*call)) {
	for _, q := range []*queue{&p.transfers[smallLane], &p.transfers[bulkLane], &p.opens, &p.outgoing.waiting} {
		for c := q.first; c != nil; {
			next := c.next
			f(c)
			c = next
		}
	}
}

func (p *Peer) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed != nil {
		return
	}
	p.timer.Reset(tickPeriod)
	p.abandoned = max(p.abandoned-1, 0)
	if len(p.links) == 0 {
		p.expireWaiting(spin.Now())
	}
	for _, l := range slices.Clone(p.links) {
		l.tick()
	}
	p.dispatch()
}

// expireWaiting fails what has waited for a rail for too long.
func (p *Peer) expireWaiting(now time.Duration) {
	limit := p.engine.config.OutageLimit
	failure := func(cause error) error {
		return fault.Wrap(cause, nd.HostUnreachable, "the peer has had no rail for the OutageLimit of %v (%s)", limit, p.whyDown())
	}
	if !p.isDialler && now-p.downSince >= limit {
		p.shut(failure(ErrStale))
		return
	}
	expire := func(c *call) {
		if c.waitingSince == 0 {
			c.waitingSince = now
		}
		if !c.isFinished && now-max(c.waitingSince, p.downSince) >= limit {
			c.fail(failure(nil))
		}
	}
	p.eachQueued(expire)
	for _, c := range p.outgoing.unacknowledged.all() {
		expire(c)
	}
}

// whyDown explains why no rail is up.
func (p *Peer) whyDown() string {
	if p.downCause == nil {
		return "none has been up"
	}
	why := fault.Explanation(p.downCause)
	if p.connectError != nil {
		why += "; reconnecting fails: " + fault.Explanation(p.connectError)
	}
	return why
}

func (p *Peer) dropRemotes(why error) {
	for _, r := range p.remotes {
		r.stale = why
	}
	clear(p.remotes)
	p.failStale()
}

func (p *Peer) dropRemote(id segmentID) {
	if r := p.remotes[id]; r != nil {
		r.stale = errSegmentClosed
		delete(p.remotes, id)
		p.failStale()
	}
}

func (p *Peer) failStale() {
	p.eachQueued(func(c *call) {
		if c.remote != nil && c.remote.stale != nil {
			c.fail(c.remote.stale)
		}
	})
}

// endSession fails the links, and the messages that they may have carried.
func (p *Peer) endSession(why error) {
	links := p.links
	p.links = nil // so that no work moves from one to the next
	for _, l := range links {
		l.fail(why)
	}
	for _, c := range p.outgoing.unacknowledged.all() {
		c.fail(why)
	}
	p.outgoing.stream, p.incoming = stream{}, incoming{}
	if p.isDialler {
		p.session = 0
	}
}

// shut closes the peer without waiting.
func (p *Peer) shut(why error) {
	if p.closed != nil {
		return
	}
	p.closed = why
	p.timer.Stop()
	p.unlist()
	p.stop(why)
	p.endSession(why)
	p.eachQueued(func(c *call) { c.fail(why) })
	e := p.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.peers, p)
	if !p.isDialler {
		delete(e.accepted, p.session)
	}
}

// Close disconnects from the peer, in bounded time. Calls that are under way fail. The peer's
// Remotes of this engine's segments become stale. If it has dialled this engine, it connects again,
// and its messages then come from a new Peer.
func (p *Peer) Close() error {
	if !p.isMissing() {
		p.close(fault.Closing("peer"))
	}
	return nil
}

func (p *Peer) close(why error) {
	p.mu.Lock()
	links := slices.Clone(p.links)
	patience, heard := context.WithTimeout(context.Background(), goodbyeLimit)
	defer heard()
	for _, l := range links {
		// The peer answers by ending its links, and this side must not make new ones then.
		l.ask(frame{header: header{Kind: frameGoodbye}}, func(frame, bool) {
			p.shut(why)
			heard()
		})
	}
	p.dispatch()
	p.mu.Unlock()
	if len(links) > 0 {
		<-patience.Done()
	}
	p.mu.Lock()
	p.shut(why)
	p.mu.Unlock()
	for _, l := range links {
		<-l.sealed
	}
}

func (p *Peer) takeGoodbye() {
	if p.isDialler {
		p.endSession(errPeerLeft)
		p.dropRemotes(errPeerLeft)
	} else {
		p.shut(errPeerLeft)
	}
}
