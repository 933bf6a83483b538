package transfer

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	// acceptLimit bounds a dialler's handshake.
	acceptLimit = 10 * time.Second
	// maxHandshakes bounds the links that one listener has half made.
	maxHandshakes = 1024
	// listenPause spaces the attempts to listen on a device that was removed.
	listenPause = 500 * time.Millisecond
)

type listener struct {
	*listen.Listener
	handshakes listen.Quota
	addresses  []netip.AddrPort // to name to peers; guarded by Engine.mu
}

// Listen takes peers at "host:port", and returns the address with the port that it took.
// Call it once for each rail, or with an empty host for all addresses that this host has, now
// or later. The host 0.0.0.0 means those of IPv4. Peers learn every address from the one that they dial.
// If a device is removed and comes back, the engine listens on it again.
func (e *Engine) Listen(address string) (netip.AddrPort, error) {
	const op = "Listen"
	if err := e.enter(op); err != nil {
		return netip.AddrPort{}, err
	}
	defer e.running.Done()
	bound, err := e.listen(e.opener, address)
	return bound, fault.In(op, err)
}

func (e *Engine) listen(opener listen.Opener, address string) (netip.AddrPort, error) {
	network := "tcp"
	if strings.HasPrefix(address, "0.0.0.0:") {
		network = "tcp4"
	}
	target, err := listen.Resolve(e.open, network, address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port, err := listen.Listen(opener, target, listen.PlainTCP{})
	if err != nil {
		return netip.AddrPort{}, fault.About(target.Local().String(), err)
	}
	l := &listener{Listener: port, handshakes: make(listen.Quota, maxHandshakes), addresses: []netip.AddrPort{port.Addr()}}
	if port.Adapter() == nil {
		e.followAddresses(l)
	} else if _, err := e.domainOf(port.Adapter()); err != nil {
		port.Close(err)
		return netip.AddrPort{}, err
	}
	e.mu.Lock()
	e.listeners = append(e.listeners, l)
	e.mu.Unlock()
	background.GoIn(&e.running, func() {
		e.serve(l)
		if a := port.Adapter(); a != nil { // A wildcard finds new devices by itself.
			e.listenAgain(e.opener.On(a.Provider()), port.Addr())
		}
	})
	return port.Addr(), nil
}

// listenAgain replaces a listener whose device was removed, once the device is back. The
// opener is for the old provider only, since iwarp would take the address meanwhile.
func (e *Engine) listenAgain(opener listen.Opener, address netip.AddrPort) {
	for {
		select {
		case <-time.After(listenPause):
		case <-e.open.Done():
			return
		}
		if _, err := e.listen(opener, address.String()); err == nil {
			return
		}
	}
}

// followAddresses keeps the addresses of a wildcard up to date. It leaves out loopback, which
// leads here only for a peer that has dialled it.
func (e *Engine) followAddresses(l *listener) {
	update := func() {
		var addresses []netip.AddrPort
		providers, _ := adapter.Candidates(e.config.Options...) // New has checked them.
		for _, provider := range providers {
			ips, _ := provider.QueryAddressList() // The other providers' are still of use.
			for _, ip := range ips {
				address := netip.AddrPortFrom(ip, l.Addr().Port())
				if ip.IsGlobalUnicast() && (ip.Is4() || l.Addr().Addr().Is6()) && e.mayUse(ip) && !slices.Contains(addresses, address) {
					addresses = append(addresses, address)
				}
			}
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		l.addresses = addresses
	}
	changes := adapter.WatchAddresses(l.Context())
	update()
	background.GoIn(&e.running, func() {
		for range changes {
			update()
		}
	})
}

func (e *Engine) mayUse(local netip.Addr) bool {
	return len(e.config.LocalAddresses) == 0 || slices.Contains(e.config.LocalAddresses, local)
}

// addressesFor returns the addresses to name to a peer that has reached local. One on loopback
// gets none of a wildcard's, which would only be slower ways to the same memory.
func (e *Engine) addressesFor(local netip.Addr) (addresses []netip.AddrPort) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, l := range e.listeners {
		if l.Adapter() != nil || !local.IsLoopback() {
			addresses = append(addresses, l.addresses...)
		}
	}
	return addresses
}

func (e *Engine) serve(l *listener) {
	defer func() {
		e.mu.Lock()
		e.listeners = slices.DeleteFunc(e.listeners, func(other *listener) bool { return other == l })
		e.mu.Unlock()
		l.Close(fault.Closing("engine"))
	}()
	for {
		select {
		case client := <-l.Clients():
			e.admit(l, client)
		case <-l.Context().Done():
			return
		case <-e.open.Done():
			return
		}
	}
}

// admit takes over a client. It does not wait.
func (e *Engine) admit(l *listener, client listen.Client) {
	data, _ := client.Connector.GetPrivateData() // Without any it is refused.
	h, err := parseHello(data)
	switch {
	case err != nil:
	case h.Kind == helloData && e.join(h.Link, client):
		return
	case h.Kind == helloControl && h.Rail < maxRails && len(l.handshakes) < cap(l.handshakes):
		l.handshakes.Acquire(context.Background())
		e.running.Go(func() {
			defer l.handshakes.Release()
			e.accept(client, h)
		})
		return
	}
	e.reject(client, helloRefused)
}

func (e *Engine) reject(client listen.Client, why helloKind) {
	_ = client.Connector.Reject(hello{Kind: why, Engine: e.id}.encode()) // The client may have left.
	client.Drop()
}

// join hands a data connection to the handshake that awaits it, if there is one.
func (e *Engine) join(id linkID, client listen.Client) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	awaiting := e.joining[id]
	if awaiting != nil {
		delete(e.joining, id)
		awaiting <- client
	}
	return awaiting != nil
}

// accept makes the link that a control connection asks for.
func (e *Engine) accept(client listen.Client, h hello) {
	p, session := e.sessionFor(h)
	if p == nil {
		e.reject(client, helloUnknownSession)
		return
	}
	l := p.newLink()
	p.mu.Lock()
	l.label(h.Rail)
	p.mu.Unlock()
	l.peerEngine, l.peerLink = h.Engine, h.Link
	l.local, _ = client.Connector.GetLocalAddress() // A request has both.
	l.remote, _ = client.Connector.GetPeerAddress()
	err := e.acceptConnections(l, client, hello{Kind: helloAccepted, Engine: e.id, Session: session, Link: l.id})
	if err == nil {
		err = p.attachAccepted(l, h.Rail)
	}
	if err != nil {
		l.closeConnections()
	}
}

func (e *Engine) acceptConnections(l *link, first listen.Client, answer hello) error {
	ctx, cancel := context.WithTimeout(e.open, acceptLimit)
	defer cancel()
	accept := func(c *connection, kind helloKind, client listen.Client) (err error) {
		defer client.Adapter.Release()
		c.connector = client.Connector
		if c.domain, err = e.domainOf(client.Adapter); err != nil {
			return err
		}
		return c.accept(ctx, kind, answer)
	}

	second := make(chan listen.Client, 1)
	e.mu.Lock()
	e.joining[l.id] = second
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		delete(e.joining, l.id)
		e.mu.Unlock()
		if len(second) > 0 {
			(<-second).Drop()
		}
	}()
	if err := accept(&l.control, helloControl, first); err != nil {
		return err
	}
	var left nd.Overlapped
	_ = l.control.connector.NotifyDisconnectAsync(&left) // A refusal completes it.
	select {
	case client := <-second:
		return accept(&l.data, helloData, client)
	case <-left.Done():
		return errPeerLeft
	case <-ctx.Done():
		return fault.Interrupted(ctx)
	}
}

// sessionFor returns the peer whose session h names or asks for, or nil.
func (e *Engine) sessionFor(h hello) (*Peer, sessionID) {
	if h.Session == 0 {
		p := &Peer{engine: e, remoteEngine: h.Engine, session: newID[sessionID]()}
		h.Session = p.session
		if p.start() != nil {
			return nil, 0
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.accepted[h.Session]; p != nil && p.remoteEngine == h.Engine {
		return p, h.Session
	}
	return nil, 0
}

func (p *Peer) attachAccepted(l *link, number uint8) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed != nil {
		return p.closed
	}
	r := p.railNumbered(number)
	if r == nil {
		r = &rail{number: number}
		p.rails = append(p.rails, r)
	} else if r.link != nil {
		r.link.fail(errFenced)
	}
	p.attach(l, r)
	return nil
}
