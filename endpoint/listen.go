package endpoint

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// handshakeLimit keeps a client that stalls from holding up Accept for good.
const handshakeLimit = 15 * time.Second

// A Listener takes connections on a port. Its methods are safe for concurrent use.
type Listener struct {
	adapter  *sharedAdapter
	listener *cm.Listener
	address  netip.AddrPort

	closing sync.Once
	mu      sync.Mutex      // keeps an Accept from beginning to use the adapter during Close
	open    context.Context // ends with Close
	end     context.CancelFunc
}

// Listen listens on "host:port", where port 0 means a free one. It opens the adapter
// that has the host's address with the options. That is closed once the listener and
// all of its endpoints are.
func Listen(address string, options ...adapter.Option) (*Listener, error) {
	local, err := resolve(context.Background(), "Listen", address)
	if err != nil {
		return nil, err
	}
	if local.Addr().IsUnspecified() {
		known, _ := adapter.QueryAddressList(0) // only a hint
		return nil, newError("Listen", nd.InvalidAddress,
			"%q names no adapter; give one address of this host, such as one of %v", address, known[:min(len(known), 8)])
	}
	a, err := adapter.Open(local.Addr(), options...)
	if err != nil {
		return nil, err
	}
	return listen(share(a, true), local)
}

// ListenOn is [Listen] on an adapter that stays the caller's to close. An unspecified
// host means all the adapter's addresses of that family, and an empty one IPv4's.
func ListenOn(a *adapter.Adapter, address string) (*Listener, error) {
	local, err := resolve(context.Background(), "Listen", address)
	if err != nil {
		return nil, err
	}
	return listen(share(a, false), local)
}

func listen(shared *sharedAdapter, local netip.AddrPort) (*Listener, error) {
	l := &Listener{adapter: shared}
	l.open, l.end = context.WithCancel(context.Background())
	if err := l.bind(local); err != nil {
		_ = l.Close() // The failure to listen is the one to report.
		return nil, err
	}
	return l, nil
}

func (l *Listener) bind(local netip.AddrPort) (err error) {
	if l.listener, err = l.adapter.CreateListener(); err != nil {
		return err
	}
	if err := l.listener.Bind(local); err != nil {
		return err
	}
	if l.address, err = l.listener.GetLocalAddress(); err != nil {
		return err
	}
	return l.listener.Listen(0)
}

func (l *Listener) isMissing() bool { return l == nil || l.adapter == nil }

// Addr returns the listener's address, with the port that it took.
func (l *Listener) Addr() netip.AddrPort {
	if l == nil {
		return netip.AddrPort{}
	}
	return l.address
}

// Adapter returns the adapter, whose regions serve all the listener's endpoints.
func (l *Listener) Adapter() *adapter.Adapter {
	if l.isMissing() {
		return nil
	}
	return l.adapter.Adapter
}

// Accept waits for the next client and connects to it. Once it has returned, ctx has no
// effect. A failure of Prepare, or a wrong Config, rejects one client and leaves the
// listener usable.
//
// It passes over a client that leaves during the handshake, or stalls in it for 15
// seconds: it closes that endpoint, and calls Prepare again for the next client.
// Several calls may be under way at once.
func (l *Listener) Accept(ctx context.Context, config Config) (*Endpoint, error) {
	for {
		e, err := l.newEndpoint()
		if err != nil {
			return nil, err
		}
		clientLeft, err := l.accept(ctx, e, &config)
		if err == nil {
			return e, nil
		}
		_ = e.Close() // The failure to connect is the one to report.
		if !clientLeft {
			return nil, err
		}
	}
}

func (l *Listener) newEndpoint() (*Endpoint, error) {
	if l.isMissing() {
		return nil, errMissing("Accept", "listener")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open.Err() != nil {
		return nil, errClosed("Accept", "listener")
	}
	l.adapter.retain()
	return newEndpoint(l.adapter)
}

// accept connects e to the next client.
func (l *Listener) accept(ctx context.Context, e *Endpoint, config *Config) (clientLeft bool, err error) {
	if err := l.listener.GetConnectionRequest(ctx, e.connector); err != nil {
		return false, err
	}
	if e.peerData, err = e.connector.GetPrivateData(); err != nil {
		return false, err
	}
	if err := e.createQueues(config.QueuePair); err != nil {
		return false, err
	}
	params, err := config.prepare(e)
	if err != nil {
		if tooLong := e.connector.Reject(params.PrivateData); errors.Is(tooLong, nd.InvalidBufferSize) {
			err = errors.Join(err, tooLong)
		}
		return false, err
	}
	handshake, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	defer context.AfterFunc(l.open, cancel)()
	err = e.connector.Accept(handshake, e.pair, params)
	return isClientsFault(err) && cmp.Or(ctx.Err(), l.open.Err()) == nil, err
}

func isClientsFault(err error) bool {
	switch nd.StatusOf(err) {
	case nd.ConnectionAborted, nd.ConnectionDisconnected, nd.ConnectionRefused, nd.IOTimeout, nd.HostUnreachable, nd.NetworkUnreachable:
		return true
	}
	return false
}

// Close frees the port, and ends each Accept that is under way with [nd.Canceled].
// The endpoints that it has accepted live on.
func (l *Listener) Close() (err error) {
	if l.isMissing() {
		return nil
	}
	l.closing.Do(func() {
		l.mu.Lock()
		l.end()
		l.mu.Unlock()
		err = errors.Join(l.listener.Close(), l.adapter.release())
	})
	return err
}
