package transfer

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	maxRails = 64
	// A rail that returns waits for one failing attempt and one pause at most. Their sum must stay well below 5 s.
	attemptLimit       = 2500 * time.Millisecond
	minPause, maxPause = 5 * time.Millisecond, time.Second
	otherRailsPatience = 200 * time.Millisecond // how long Dial waits for the rails after the first
)

// A rail is a path to one address of the peer. It outlasts its links.
type rail struct {
	number uint8
	link   *link // nil while it is down
	stats  RailStats

	// Only the dialler has these.
	address   netip.AddrPort
	isDialled bool
	upIn      sessionID     // the session in which it was last up; 0 if it never was
	tried     chan struct{} // closed after the first attempt
	remove    context.CancelFunc
}

// mayRestart reports whether a different engine at r's address is the peer after a restart.
// At any other address it is a stranger, such as this host's own on a bridge for containers.
func (r *rail) mayRestart() bool { return r.isDialled || r.upIn != 0 }

// Dial connects to the engine at "host:port", and to its other addresses as far as this host reaches
// them. It returns once each has been tried, or 200 ms after the first is up; the rest join later.
// The Peer then keeps its rails connected until Close, also across restarts of that engine.
func (e *Engine) Dial(ctx context.Context, address string) (*Peer, error) {
	const op = "Dial"
	if err := e.enter(op); err != nil {
		return nil, err
	}
	defer e.running.Done()
	target, err := listen.Resolve(ctx, "tcp", address)
	if err != nil {
		return nil, fault.In(op, err)
	}
	p, err := listen.DialFirst(ctx, target.Destinations(netip.Addr{}), e.dial)
	return p, fault.In(op, err)
}

func (e *Engine) dial(ctx context.Context, address netip.AddrPort) (*Peer, error) {
	p := &Peer{engine: e, isDialler: true, learnt: make(chan struct{})}
	r := &rail{address: address, isDialled: true, tried: make(chan struct{})}
	p.rails = append(p.rails, r)
	if err := p.start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.open, cancel)()
	l, err := p.connect(ctx, r, 0)
	if err != nil {
		if p.open.Err() != nil {
			err = context.Cause(p.open)
		}
		p.Close()
		return nil, err
	}
	background.GoIn(&e.running, func() { p.maintain(p.open, r, l) })
	p.awaitOtherRails(ctx)
	return p, nil
}

func (p *Peer) awaitOtherRails(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, otherRailsPatience)
	defer cancel()
	await := func(event <-chan struct{}) {
		select {
		case <-event:
		case <-ctx.Done():
		}
	}
	await(p.learnt)
	p.mu.Lock()
	rails := slices.Clone(p.rails)
	p.mu.Unlock()
	for _, r := range rails {
		await(r.tried)
	}
}

// maintain keeps a link on r until ctx ends. l is its present one, or nil.
func (p *Peer) maintain(ctx context.Context, r *rail, l *link) {
	var pause time.Duration
	for attempt := 0; ; attempt++ {
		if l != nil {
			<-l.open.Done()
			if attempt = 0; l.taken > 0 { // Otherwise the peer may be dropping each link at once.
				pause = 0
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		limited, cancel := context.WithTimeout(ctx, attemptLimit)
		var err error
		l, err = p.connect(limited, r, attempt)
		cancel()
		if pause = min(max(2*pause, minPause), maxPause); errors.Is(err, errSessionLost) {
			pause = 0
		}
	}
}

// connect makes one attempt at a link on r. After errSessionLost the next begins a new session.
func (p *Peer) connect(ctx context.Context, r *rail, attempt int) (*link, error) {
	l := p.newLink()
	p.mu.Lock()
	request := hello{Kind: helloControl, Rail: r.number, Engine: p.engine.id, Session: p.session, Link: l.id}
	l.label(r.number)
	mayConnect := p.session != 0 || r.mayRestart()
	p.mu.Unlock()
	answer, err := hello{}, fault.New(nd.ConnectionInvalid, "no other rail has found the peer yet")
	if mayConnect {
		answer, err = l.connect(ctx, r.address, int(r.number)+attempt, request)
	}

	p.mu.Lock()
	switch {
	case p.closed != nil:
		err = p.closed
	case err == nil:
		err = p.attachDialled(l, r, request.Session, answer)
	case answer.Kind != helloUnknownSession || request.Session != p.session || p.session == 0:
	case len(p.links) == 0 && r.mayRestart():
		err = errSessionLost
		p.endSession(err)
	case answer.Engine != p.remoteEngine:
		err = fault.New(nd.InvalidAddress, "%v leads to another engine", r.address)
	}
	if err != nil {
		r.stats.LastError = err
		if errors.Is(err, context.DeadlineExceeded) {
			r.stats.LastError = errSilent
		}
		if r.mayRestart() {
			p.connectError = r.stats.LastError
		}
	}
	closeOnce(r.tried)
	p.mu.Unlock()
	if err != nil {
		l.closeConnections()
		return nil, err
	}
	return l, nil
}

// connect makes the link's two connections. Turn chooses among local addresses that are equally good.
func (l *link) connect(ctx context.Context, remote netip.AddrPort, turn int, request hello) (answer hello, _ error) {
	e := l.peer.engine
	local, err := e.sourceFor(remote.Addr(), turn)
	if err != nil {
		return answer, err
	}
	a, err := e.opener.Open(local)
	if err != nil {
		return answer, err
	}
	defer a.Release()
	if l.data.domain, err = e.domainOf(a); err != nil {
		return answer, err
	}
	l.control.domain = l.data.domain
	if answer, err = l.control.connect(ctx, local, remote, request); err != nil {
		return answer, err
	}
	if answer.Kind != helloAccepted || answer.Session == 0 {
		return hello{}, errProtocol("its answer names no session")
	}
	l.peerEngine, l.peerLink, l.remote = answer.Engine, answer.Link, remote
	l.local, _ = l.control.connector.GetLocalAddress() // It is connected.
	_, err = l.data.connect(ctx, local, remote, hello{Kind: helloData, Engine: e.id, Link: answer.Link})
	return answer, err
}

// sourceFor returns the local address from which to reach remote.
func (e *Engine) sourceFor(remote netip.Addr, turn int) (netip.Addr, error) {
	routed, err := listen.SourceFor(remote)
	if len(e.config.LocalAddresses) == 0 {
		return routed, err
	}
	var sources []netip.Addr
	assigned, _ := net.InterfaceAddrs() // Without them the route decides.
	for _, a := range assigned {
		if subnet, err := netip.ParsePrefix(a.String()); err == nil && subnet.Contains(remote) && e.mayUse(subnet.Addr()) {
			sources = append(sources, subnet.Addr())
		}
	}
	switch {
	case len(sources) > 0:
		return sources[turn%len(sources)], nil
	case err == nil && !e.mayUse(routed):
		err = fault.New(nd.NetworkUnreachable, "the route to %v starts at %v, which is not among the LocalAddresses %v", remote, routed, e.config.LocalAddresses)
	}
	return routed, err
}

// attachDialled starts l, unless the session that it asked for has been replaced meanwhile.
func (p *Peer) attachDialled(l *link, r *rail, asked sessionID, answer hello) error {
	switch {
	case asked != p.session:
		return fault.New(nd.Canceled, "another rail has begun a new session")
	case r.remove != nil && !slices.Contains(p.rails, r):
		return fault.Closed("rail")
	case asked == 0:
		if answer.Engine != p.remoteEngine {
			p.dropRemotes(errRestarted)
		}
		p.engine.mu.Lock()
		p.session, p.remoteEngine = answer.Session, answer.Engine
		p.engine.mu.Unlock()
	case answer.Session != asked || answer.Engine != p.remoteEngine:
		return errProtocol("it answered for another session")
	}
	r.upIn = p.session
	l.askForAddresses()
	p.attach(l, r)
	return nil
}

func (l *link) askForAddresses() {
	l.ask(frame{header: header{Kind: frameAddresses}}, func(reply frame, lost bool) {
		if lost {
			return
		}
		isSameHost := l.remote.Addr().IsLoopback() || l.remote.Addr() == l.local.Addr()
		l.peer.learn(slices.DeleteFunc(parseAddresses(reply.body), func(a netip.AddrPort) bool { return a.Addr().IsLoopback() && !isSameHost }))
	})
}

// learn adds and removes rails to match the peer's addresses. The peer does not name an interface
// that is down, so a rail that has been up in this session stays, unless there are too many.
func (p *Peer) learn(addresses []netip.AddrPort) {
	isFull := len(p.rails) == maxRails
	p.rails = slices.DeleteFunc(p.rails, func(r *rail) bool {
		stays := r.isDialled || r.link != nil || slices.Contains(addresses, r.address) || r.upIn == p.session && !isFull
		if !stays {
			r.remove()
		}
		return !stays
	})
	for _, address := range addresses {
		if len(p.rails) == maxRails || slices.ContainsFunc(p.rails, func(r *rail) bool { return r.address == address }) {
			continue
		}
		ctx, remove := context.WithCancel(p.open)
		r := &rail{address: address, tried: make(chan struct{}), remove: remove, stats: RailStats{Remote: address}}
		for p.railNumbered(r.number) != nil {
			r.number++
		}
		p.rails = append(p.rails, r)
		p.engine.running.Go(func() { p.maintain(ctx, r, nil) })
	}
	closeOnce(p.learnt)
}

// closeOnce closes event if it is open. The caller holds Peer.mu.
func closeOnce(event chan struct{}) {
	select {
	case <-event:
	default:
		close(event)
	}
}
