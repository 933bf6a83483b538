package shm

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/ports"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
	"github.com/netdirect-go/netdirect/wv/internal/softcm"
)

// transport is the softcm.Transport of a device: Unix packet sockets, with
// hellos as the handshake.
type transport struct{ device *device }

func (transport) AddrPort(name net.Addr) netip.AddrPort { return addressOf(name) }

// A connection is the softcm.Side of both the initiator and the responder.
type connection struct {
	device *device
	role   role
	hello  hello // the peer's: its request, or its answer to ours
	area   *area // from the accept on
	link   *link
}

func (c *connection) NewLink(pair *soft.QueuePair, conn net.Conn, _ wv.Terms) (_ soft.Link, err error) {
	if c.link, err = newLink(c.device, pair, conn, c.area, c.role); err != nil {
		return nil, err
	}
	return c.link, nil
}

// Linger waits only for a copy that the peer is making, since a Send succeeds only
// once the peer has it.
func (c *connection) Linger(context.Context) error {
	c.link.AwaitRecall()
	return nil
}

// An initiator is the active side of the handshake.
type initiator struct{ connection }

func (d *device) CreateConnector(local netip.AddrPort) (wv.Connector, error) {
	return softcm.NewConnector(transport{d}, &initiator{connection{device: d, role: connectorRole}}, local)
}

func (c *initiator) Request(ctx context.Context, local, remote netip.AddrPort, terms wv.Terms) (net.Conn, wv.Terms, error) {
	c.hello = hello{}
	conn, trailer, err := reach(ctx, local, remote)
	if err != nil {
		return nil, wv.Terms{}, err
	}
	if err := c.exchange(ctx, conn, encodeHello(packetRequest, terms, trailer...)); err != nil {
		_ = conn.Close()
		return nil, c.hello.terms, err
	}
	return conn, c.hello.terms, nil
}

var (
	errNoListener = fault.New(nd.ConnectionRefused, "nothing listens there; check that the server is running, and uses shm too")
	errQueueFull  = fault.New(nd.ConnectionRefused, "the listener's backlog is full")
)

// reach connects to the socket of remote, or else to the wildcard socket of its port,
// and returns the request's trailer. It waits while the kernel's queue is full.
func reach(ctx context.Context, local, remote netip.AddrPort) (_ *net.UnixConn, trailer []byte, err error) {
	if !remote.Addr().IsLoopback() {
		return nil, nil, fault.New(nd.NetworkUnreachable, "shm reaches only loopback addresses; open the adapter that ResolveAddress names")
	}
	// Only a blocked thread would be told of room in the queue.
	const firstPause, longestPause = 10 * time.Millisecond, time.Second
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		conn, err := dial(local, remote)
		if trailer = nil; errors.Is(err, errNoListener) && remote.Addr().Is4() {
			trailer = remote.Addr().AsSlice()
			conn, err = dial(local, netip.AddrPortFrom(netip.IPv4Unspecified(), remote.Port()))
		}
		if !errors.Is(err, errQueueFull) {
			return conn, trailer, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, nil, fault.Interrupted(ctx)
		}
	}
}

// dial names our socket after the local address, which also reserves its port.
func dial(local, remote netip.AddrPort) (*net.UnixConn, error) {
	anyPort := local.Port() == 0
	candidates := slices.Values([]uint16{local.Port()})
	if anyPort {
		candidates = ports.Candidates(32, 224)
	}
	for port := range candidates {
		source := netip.AddrPortFrom(local.Addr(), port)
		if port == remote.Port() && anyPort {
			continue
		}
		conn, err := net.DialUnix(network, socketName(source), socketName(remote))
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, unix.EADDRINUSE) && anyPort:
		case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.EPROTOTYPE):
			return nil, errNoListener
		case errors.Is(err, unix.EAGAIN):
			return nil, errQueueFull
		default:
			return nil, socketFailure(err, "cannot connect from "+source.String())
		}
	}
	return nil, fault.New(nd.TooManyAddresses, "no local port is free on %v", local.Addr())
}

// exchange sends the request, reads the answer, and maps the area of an accept.
func (c *initiator) exchange(ctx context.Context, conn *net.UnixConn, request []byte) error {
	if err := checkUser(conn); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	_, _ = conn.Write(request) // If the peer has left, the read says so.
	p, err := awaitPacket(conn)
	if err != nil {
		return fault.New(nd.ConnectionRefused, "the listener went away without an answer")
	}
	defer p.closeFile()
	c.hello, err = parseHello(p.data)
	switch {
	case err != nil:
		return err
	case c.hello.rejectsFor(rejectedLate):
		return softcm.ErrLate
	case c.hello.rejectsFor(rejectedUser):
		return fault.Wrap(os.ErrPermission, nd.ConnectionRefused,
			"the listener, in its user namespace, cannot tell that this side runs as the same user, and shm connects no other; use the provider iwarp")
	case c.hello.packet != packetAccept:
		return fault.New(nd.ConnectionRefused, "the peer rejected the request, or its listener is not taking any")
	case p.lostFile:
		return fault.System(unix.EMFILE, "cannot receive the connection's shared memory")
	}
	c.area, err = mapArea(p.file)
	return err
}

func (c *initiator) Discard() { c.area.vacate() }

func (c *initiator) Complete(context.Context) error {
	c.link.pair.Serve(func() {
		if sendPacket(c.link.fd, []byte{byte(packetReady)}, -1) == nil {
			c.link.handshake.Establish()
		} else {
			c.link.hungUp = true
		}
	})
	return c.link.handshake.Await(context.Background()) // It has succeeded or failed by now.
}

func (c *initiator) Reject(privateData []byte) error {
	c.link.pair.Serve(func() {
		_ = sendPacket(c.link.fd, encodeHello(packetReject, wv.Terms{PrivateData: privateData}), -1) // The peer may have left.
	})
	return nil
}
