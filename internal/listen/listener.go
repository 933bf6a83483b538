package listen

import (
	"context"
	"net"
	"net/netip"
	"sync"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// A Listener takes the clients of one port, on one adapter or on many.
type Listener struct {
	opener  Opener
	plain   PlainTCP
	address netip.AddrPort
	only    *Adapter // nil if several may serve
	iwarp   iwarpAdapters

	unclassified Quota // TCP connections that have not been handed over yet
	clients      chan Client

	serving sync.WaitGroup
	open    context.Context
	stop    context.CancelCauseFunc
}

// PlainTCP says which clients a listener takes as plain TCP connections. The zero value takes none.
type PlainTCP struct {
	AcceptsAny bool     // that do not speak iWARP
	Greeting   Greeting // of those that offer to do without it; may be empty
}

// A Client is a connection request, or else a plain TCP connection. Whoever takes it
// from [Listener.Clients] must close the connector and release the adapter, or close TCP.
type Client struct {
	Adapter   *Adapter
	Connector *cm.Connector // holds the request
	TCP       net.Conn
}

// Drop refuses a request, or resets a TCP connection.
func (c Client) Drop() {
	if c.TCP != nil {
		Reset(c.TCP)
		return
	}
	c.Connector.Close()
	c.Adapter.Release()
}

// Listen listens at the target's first address. A wildcard means every address that the
// host has, now or later.
func Listen(o Opener, at Target, plain PlainTCP) (*Listener, error) {
	// A port that is free on the first provider may be taken on another.
	const attempts = 32
	for attempt := 1; ; attempt++ {
		l := newListener(o, plain)
		b := &binder{listener: l, family: at.family, host: at.Local().Addr(), port: at.port}
		err := b.bind()
		if err == nil {
			l.address = netip.AddrPortFrom(b.host, b.port)
			return l, nil
		}
		l.Close(err)
		if at.port != 0 || nd.StatusOf(err) != nd.SharingViolation || attempt == attempts {
			return nil, err
		}
	}
}

// On listens on one adapter, which it retains. A wildcard means that adapter's addresses
// of the IP version that was written, and IPv4's for an empty host.
func On(a *Adapter, at Target) (*Listener, error) {
	l := newListener(Opener{}, PlainTCP{})
	b := &binder{listener: l, host: at.writtenHost(), port: at.port}
	if err := b.bindOnly(a); err != nil {
		l.Close(err)
		return nil, err
	}
	l.address = netip.AddrPortFrom(b.host, b.port)
	return l, nil
}

func newListener(o Opener, plain PlainTCP) *Listener {
	l := &Listener{
		opener: o, plain: plain, iwarp: iwarpAdapters{opener: o.On(IWARP)},
		unclassified: make(Quota, maxUnclassified), clients: make(chan Client),
	}
	l.open, l.stop = context.WithCancelCause(context.Background())
	return l
}

// Addr returns the listener's address, with the port that it took.
func (l *Listener) Addr() netip.AddrPort { return l.address }

// Adapter returns the adapter of all clients, which stays open until Close. It is nil
// if there may be several.
func (l *Listener) Adapter() *Adapter { return l.only }

// Clients returns a channel that is never closed. Clients that nobody takes from it wait
// at their provider or in the kernel.
func (l *Listener) Clients() <-chan Client { return l.clients }

// Context ends when no more clients will come. Its cause is the one given to Close, or
// the failure of the listener's only adapter.
func (l *Listener) Context() context.Context { return l.open }

// Close frees the port, and drops the clients that nobody has taken. Call it once.
func (l *Listener) Close(cause error) {
	l.stop(cause)
	l.serving.Wait()
	for _, a := range []*Adapter{l.only, l.iwarp.loopback, l.iwarp.other} {
		if a != nil {
			a.Release()
		}
	}
}

// serveRequests takes requests until the listener is closed or a's device fails.
func (l *Listener) serveRequests(a *Adapter, requests *cm.Listener) error {
	for {
		connector, err := a.CreateConnector()
		if err != nil {
			return a.blame(err)
		}
		if err := requests.GetConnectionRequest(l.open, connector); err != nil {
			connector.Close()
			return a.blame(err)
		}
		a.Retain()
		l.handOver(Client{Adapter: a, Connector: connector})
	}
}

func (l *Listener) handOver(client Client) {
	select {
	case l.clients <- client:
	case <-l.open.Done():
		client.Drop()
	}
}
