package shm

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// A connection is what both ends have in common.
type connection struct {
	sealed.Impl
	device      *device
	local, peer netip.AddrPort
	link        *link // nil until the hellos are exchanged
}

func (c *connection) Addresses() (local, peer netip.AddrPort) { return c.local, c.peer }

// Linger waits only for a copy that the peer is making, since a Send succeeds only
// once the peer has it.
func (c *connection) Linger(context.Context) error {
	c.link.AwaitRest()
	return nil
}

// attach hands conn and the area to the queue pair, or frees them.
func (c *connection) attach(conn *net.UnixConn, shared *area, role int, pair wv.QueuePair, terms wv.Terms) error {
	q := soft.Of(pair)
	err := q.Attach(terms.Inbound, terms.Outbound, func() (_ soft.Link, err error) {
		c.link, err = newLink(c.device, q, conn, shared, role)
		return c.link, err
	})
	if err != nil {
		_ = conn.Close()
		shared.vacate()
	}
	return err
}

type connector struct {
	connection
	reserved net.Listener // holds a chosen port until Connect
}

func (d *device) CreateConnector(source netip.AddrPort) (wv.Connector, error) {
	c := &connector{connection: connection{device: d, local: source}}
	if source.Port() != 0 {
		var err error
		if c.reserved, err = listen(source); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *connector) Connect(ctx context.Context, pair wv.QueuePair, remote netip.AddrPort, terms wv.Terms) (wv.Terms, error) {
	_ = c.Close() // frees the port for the dial
	conn, err := c.dial(remote)
	if err != nil {
		return wv.Terms{}, err
	}
	answer, shared, err := exchange(ctx, conn, terms)
	if err != nil {
		_ = conn.Close()
		return answer, err
	}
	c.local, c.peer = addressOf(conn.LocalAddr()), remote
	answer.Inbound, answer.Outbound = min(answer.Inbound, terms.Inbound), min(answer.Outbound, terms.Outbound)
	return answer, c.attach(conn, shared, connectorRole, pair, answer)
}

// dial names our socket after the local address, which also reserves its port.
func (c *connector) dial(remote netip.AddrPort) (*net.UnixConn, error) {
	if !remote.Addr().IsLoopback() {
		return nil, fault.New(nd.NetworkUnreachable, "shm reaches only loopback addresses; open the adapter that ResolveAddress names")
	}
	const tries, dynamicTries = 256, 32
	for try := range tries {
		source := c.local
		if lowest := 49152; source.Port() == 0 {
			if try >= dynamicTries {
				lowest = 1024
			}
			source = netip.AddrPortFrom(source.Addr(), uint16(lowest+rand.IntN(1<<16-lowest))) //nolint:gosec // only spreads the load
		}
		if source == remote && c.local.Port() == 0 {
			continue
		}
		conn, err := net.DialUnix(network, socketName(source), socketName(remote))
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, unix.EADDRINUSE) && c.local.Port() == 0:
		case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.EPROTOTYPE):
			return nil, fault.New(nd.ConnectionRefused, "nothing listens there")
		case errors.Is(err, unix.EAGAIN):
			return nil, fault.New(nd.ConnectionRefused, "the listener's backlog is full")
		default:
			return nil, fault.System(err, "cannot connect from "+source.String())
		}
	}
	return nil, fault.New(nd.TooManyAddresses, "no local port is free on %v", c.local.Addr())
}

func exchange(ctx context.Context, conn *net.UnixConn, terms wv.Terms) (wv.Terms, *area, error) {
	if err := checkUser(conn); err != nil {
		return wv.Terms{}, nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	_, _ = conn.Write(encodeHello(packetRequest, terms)) // if the peer has left, the read says so
	p, err := awaitPacket(conn)
	if err != nil {
		return wv.Terms{}, nil, fault.New(nd.ConnectionRefused, "the listener went away without an answer")
	}
	defer p.closeFile()
	reply, err := parseHello(p.data)
	switch {
	case err != nil:
		return wv.Terms{}, nil, err
	case reply.packet != packetAccept:
		return reply.terms, nil, fault.New(nd.ConnectionRefused, "the peer rejected the request, or its listener is not taking any")
	case p.lostFile:
		return wv.Terms{}, nil, fault.System(unix.EMFILE, "cannot receive the connection's shared memory")
	}
	shared, err := mapArea(p.file)
	return reply.terms, shared, err
}

func (c *connector) Complete(context.Context) error {
	c.link.pair.Serve(func() {
		if sendPacket(c.link.fd, []byte{byte(packetReady)}, -1) == nil {
			c.link.handshake.Establish()
		} else {
			c.link.hungUp = true
		}
	})
	return c.link.handshake.Await(context.Background()) // over by now, one way or the other
}

func (c *connector) Reject(privateData []byte) error {
	c.link.pair.Serve(func() {
		_ = sendPacket(c.link.fd, encodeHello(packetReject, wv.Terms{PrivateData: privateData}), -1) // the peer may have left
	})
	return nil
}

func (c *connector) Close() error {
	if c.reserved != nil {
		_ = c.reserved.Close()
		c.reserved = nil
	}
	return nil
}
