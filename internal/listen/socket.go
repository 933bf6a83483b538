package listen

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

const (
	// maxUnclassified bounds the TCP connections that are taken from the kernel before
	// they can be handed over.
	maxUnclassified = 256

	// mpaKey begins every iWARP connection (RFC 5044, section 7.1), and comes at once.
	mpaKey = "MPA ID Req Frame"
	// SilenceTime is how long a client may be silent before it is taken for one of plain TCP.
	SilenceTime = 250 * time.Millisecond
	// mpaTime bounds the wait for an iWARP client's request.
	mpaTime = 10 * time.Second

	// acceptPause follows a failed accept, as when descriptors run out. The kernel
	// keeps the clients meanwhile.
	acceptPause = 20 * time.Millisecond
)

// serveSocket takes the clients of a TCP socket, those of iwarp and plain ones,
// until the socket or the listener is closed.
func (l *Listener) serveSocket(socket *net.TCPListener) {
	defer socket.Close()
	defer context.AfterFunc(l.open, func() { socket.Close() })()
	for {
		client, err := socket.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		case l.unclassified.Acquire(l.open):
			l.serving.Go(func() { l.admit(client) })
		default:
			Reset(client)
		}
	}
}

// admit takes over a client and its place among the unclassified.
func (l *Listener) admit(conn *net.TCPConn) {
	var client Client
	admitted := l.unclassified.AwaitClient(l.open, SilenceTime, func() bool {
		if client.TCP = l.asPlain(conn); client.TCP == nil {
			client = l.readRequest(conn)
		}
		return client != Client{}
	})
	switch {
	case admitted:
		if client.TCP != nil {
			_ = conn.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true}) // as package net does, which ignores a failure too
		}
		l.handOver(client)
		l.unclassified.Release()
	case client != Client{}:
		client.Drop()
	default:
		Reset(conn)
	}
}

// asPlain returns the connection to hand over, or nil if the client is taken to speak iWARP.
func (l *Listener) asPlain(client *net.TCPConn) net.Conn {
	if !l.opener.allows(IWARP) {
		return &unheardConn{TCPConn: client}
	}
	expected, greeting := mpaKey, l.plain.Greeting
	if a, err := l.iwarp.of(AddressOf(client.LocalAddr()).Addr()); err == nil && greeting != "" && l.opener.AllowsPlainTCP(a) {
		expected = greeting.request()
	} else if !l.plain.AcceptsAny {
		return nil
	}
	switch first, isSilent := peekFor(client, expected); {
	case first == greeting.request() && greeting.take(client) == nil:
		return client
	case strings.HasPrefix(first, mpaKey) || !l.plain.AcceptsAny:
		return nil
	case isSilent:
		return &unheardConn{TCPConn: client}
	}
	return client
}

// readRequest returns an iWARP client with its request, or the zero Client.
func (l *Listener) readRequest(conn *net.TCPConn) Client {
	a, err := l.iwarp.of(AddressOf(conn.LocalAddr()).Addr())
	if err != nil {
		return Client{}
	}
	connector, err := a.CreateConnector()
	if err != nil {
		return Client{}
	}
	ctx, cancel := context.WithTimeout(l.open, mpaTime)
	defer cancel()
	if connector.ReadConnectionRequest(ctx, conn) != nil {
		connector.Close()
		return Client{}
	}
	a.Retain()
	return Client{Adapter: a, Connector: connector}
}

// iwarpAdapters are those for the iWARP clients of a listener's sockets. Any adapter of
// iwarp can serve any address, but by default one on loopback does without CRC. So
// there are two, however many addresses there are.
type iwarpAdapters struct {
	opener Opener

	mu              sync.Mutex // guards the adapters
	loopback, other *Adapter
}

// of returns an adapter for a client of local, which stays open as long as the listener.
// If it cannot open the right one, as for an address that only a route makes local,
// the other one does.
func (as *iwarpAdapters) of(local netip.Addr) (_ *Adapter, err error) {
	as.mu.Lock()
	defer as.mu.Unlock()
	right, second := &as.other, as.loopback
	if local.IsLoopback() {
		right, second = &as.loopback, as.other
	}
	if *right == nil {
		if *right, err = as.opener.Open(local); err != nil && second != nil {
			return second, nil
		}
	}
	return *right, err
}
