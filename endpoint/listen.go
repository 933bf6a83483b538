package endpoint

import (
	"context"
	"net/netip"
	"sync"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/listen"
)

// A Listener takes connections on a port. Its methods are safe for concurrent use.
type Listener struct {
	port *listen.Listener
	late chan *Endpoint // connected after the Accept that answered them had returned

	closing    sync.Once
	mu         sync.Mutex // guards closed, so that no handshake starts after Close has waited
	closed     bool
	handshakes sync.WaitGroup
}

// Listen listens on "host:port", where port 0 means a free one. An empty or unspecified
// host means every address that this host has, now or later, on every provider that
// serves it.
//
// Listen opens the adapters with the options. Each adapter is closed once the listener and all
// of its endpoints on that adapter are closed.
func Listen(address string, options ...adapter.Option) (*Listener, error) {
	target, err := resolve(context.Background(), "Listen", address)
	if err != nil {
		return nil, err
	}
	opener, err := new(listen.Cache).Opener("", options)
	if err != nil {
		return nil, err
	}
	return newListener(listen.Listen(opener, target, listen.PlainTCP{}))
}

// ListenOn is like [Listen], but uses the adapter a. The caller must close a. An unspecified
// host means all of the adapter's addresses of that family. An empty host means all of its
// IPv4 addresses.
func ListenOn(a *adapter.Adapter, address string) (*Listener, error) {
	target, err := resolve(context.Background(), "Listen", address)
	if err != nil {
		return nil, err
	}
	borrowed, err := listen.Borrow(a)
	if err != nil {
		return nil, err
	}
	return newListener(listen.On(borrowed, target))
}

func newListener(port *listen.Listener, err error) (*Listener, error) {
	if err != nil {
		return nil, fault.In("Listen", err)
	}
	return &Listener{port: port, late: make(chan *Endpoint)}, nil
}

func (l *Listener) isMissing() bool { return l == nil || l.port == nil }

// Addr returns the listener's address, with the port that it took.
func (l *Listener) Addr() netip.AddrPort {
	if l.isMissing() {
		return netip.AddrPort{}
	}
	return l.port.Addr()
}

// Adapter returns the listener's adapter. Its regions work on all of the listener's endpoints.
// A listener on every address uses several adapters, so Adapter returns nil. Register memory
// in [Config.Prepare] in that case.
func (l *Listener) Adapter() *adapter.Adapter {
	if l.isMissing() || l.port.Adapter() == nil {
		return nil
	}
	return l.port.Adapter().Adapter
}

// Close frees the port, and ends each Accept that is under way with [nd.Canceled]. It
// drops the clients that no Accept has returned. The other endpoints live on.
func (l *Listener) Close() error {
	if l.isMissing() {
		return nil
	}
	l.closing.Do(func() {
		l.mu.Lock()
		l.closed = true
		l.mu.Unlock()
		l.port.Close(fault.Closing("listener"))
		l.handshakes.Wait()
	})
	return nil
}
