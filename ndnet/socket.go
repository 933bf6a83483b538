package ndnet

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/cm"
)

const (
	// maxUnclassified bounds the TCP connections that are taken from the kernel before
	// the backlog has room for them.
	maxUnclassified = 256

	// mpaKey begins every iWARP connection (RFC 5044, section 7.1), and comes at once.
	// A client that is silent for silenceTime is taken for one of plain TCP.
	mpaKey      = "MPA ID Req Frame"
	silenceTime = 250 * time.Millisecond
	// mpaTime bounds the wait for an iWARP client's request.
	mpaTime = 10 * time.Second

	// acceptPause follows a failed accept, as when descriptors run out. The kernel
	// keeps the clients meanwhile.
	acceptPause = 20 * time.Millisecond
)

// serveSocket takes the clients of a TCP socket, those of iwarp and plain ones,
// until the socket or the listener is closed.
func (l *listener) serveSocket(socket *net.TCPListener) {
	defer socket.Close()
	defer context.AfterFunc(l.open, func() { socket.Close() })()
	for {
		client, err := socket.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		case l.unclassified.acquire(l.open):
			l.serving.Go(func() { l.admit(client) })
		default:
			reset(client)
		}
	}
}

// admit takes over a client and its place among the unclassified.
func (l *listener) admit(client *net.TCPConn) {
	var (
		plain     net.Conn
		h         *hub
		connector *cm.Connector
	)
	admitted := l.unclassified.awaitClient(l.open, silenceTime, func() bool {
		if l.acceptTCP {
			plain = l.asPlain(client)
		}
		if plain == nil {
			h, connector = l.readRequest(client)
		}
		return plain != nil || connector != nil
	})
	if admitted {
		admitted = l.backlog.acquire(l.open)
		l.unclassified.release()
	}
	switch {
	case admitted && plain != nil:
		_ = client.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true}) // as package net does, which ignores a failure too
		counters.acceptedTCP.Add(1)
		l.ready <- plain
	case admitted:
		l.answer(h, connector)
	case connector != nil:
		connector.Close()
	default:
		reset(client)
	}
}

// asPlain returns the connection for Accept, or nil if the client speaks iWARP.
func (l *listener) asPlain(client *net.TCPConn) net.Conn {
	if !l.settings.allows(providerIWARP) {
		return &unheardConn{TCPConn: client}
	}
	_ = client.SetReadDeadline(time.Now().Add(silenceTime)) // it is open
	defer client.SetReadDeadline(time.Time{})               //nolint:errcheck // as above
	for pause := time.Millisecond; ; pause *= 2 {
		switch first, err := peek(client, len(mpaKey)); {
		case first == mpaKey:
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return &unheardConn{TCPConn: client}
		case first == "" || !strings.HasPrefix(mpaKey, first):
			return client
		}
		time.Sleep(pause) // because a peek cannot wait for more than there is
	}
}

// readRequest returns a connector that holds the request of an iWARP client, or nil.
func (l *listener) readRequest(client *net.TCPConn) (*hub, *cm.Connector) {
	h, err := l.iwarp.of(addressOf(client.LocalAddr()).Addr())
	if err != nil {
		return nil, nil
	}
	connector, err := h.adapter.CreateConnector()
	if err != nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(l.open, mpaTime)
	defer cancel()
	if connector.ReadConnectionRequest(ctx, client) != nil {
		connector.Close()
		return nil, nil
	}
	return h, connector
}

// iwarpHubs are those for the iWARP clients of a listener's sockets. Any adapter of
// iwarp can serve any address, but by default one on loopback does without CRC. So
// there are two, however many addresses there are.
type iwarpHubs struct {
	settings settings

	mu              sync.Mutex // guards the hubs
	loopback, other *hub
}

// of returns a hub for a client of local, which stays open until release. If it
// cannot open the right one, as for an address that only a route makes local, the
// other one does.
func (hs *iwarpHubs) of(local netip.Addr) (_ *hub, err error) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	right, second := &hs.other, hs.loopback
	if local.IsLoopback() {
		right, second = &hs.loopback, hs.other
	}
	if *right == nil {
		if *right, err = acquireHub(hs.settings, local); err != nil && second != nil {
			return second, nil
		}
	}
	return *right, err
}

// release follows the last call of of.
func (hs *iwarpHubs) release() {
	for _, h := range []*hub{hs.loopback, hs.other} {
		if h != nil {
			h.release()
		}
	}
}

// An unheardConn is a TCP connection whose client had not spoken when it was
// accepted. If that proves to be a late client of iWARP, the program reads none of
// its bytes, and the connection ends so that the client tries again.
type unheardConn struct {
	*net.TCPConn
	heard atomic.Bool
}

// NetConn returns the connection itself, as the method of crypto/tls does.
func (c *unheardConn) NetConn() net.Conn { return c.TCPConn }

// Read implements net.Conn.
func (c *unheardConn) Read(p []byte) (int, error) {
	if len(p) > 0 {
		if err := c.hear(); err != nil {
			return 0, err
		}
	}
	return c.TCPConn.Read(p)
}

// WriteTo implements io.WriterTo.
func (c *unheardConn) WriteTo(w io.Writer) (int64, error) {
	if err := c.hear(); errors.Is(err, io.EOF) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return c.TCPConn.WriteTo(w)
}

// hear waits for the client's first bytes, unless they have come.
func (c *unheardConn) hear() error {
	if c.heard.Load() {
		return nil
	}
	first, err := peek(c.TCPConn, len(mpaKey))
	switch {
	case err != nil:
		return &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
	case first == mpaKey:
		_ = c.CloseWrite() // fails only if it has ended already
		return io.EOF
	}
	c.heard.Store(true)
	return nil
}
