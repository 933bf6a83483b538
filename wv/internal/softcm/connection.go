package softcm

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// addresses are those of a connection's two ends.
type addresses struct{ local, peer netip.AddrPort }

func addressesOf(transport Transport, conn net.Conn) addresses {
	return addresses{transport.AddrPort(conn.LocalAddr()), transport.AddrPort(conn.RemoteAddr())}
}

func (a *addresses) Addresses() (local, peer netip.AddrPort) { return a.local, a.peer }

// attach makes conn the link of pair.
func attach(side Side, conn net.Conn, pair wv.QueuePair, terms wv.Terms) error {
	q := soft.Of(pair)
	return q.Attach(terms, func() (soft.Link, error) { return side.NewLink(q, conn, terms) })
}

type connector struct {
	Initiator
	addresses
	transport Transport
	reserved  net.Listener // holds a chosen port until Connect
}

// NewConnector returns a connector that holds the port of local, unless that is 0.
func NewConnector(transport Transport, initiator Initiator, local netip.AddrPort) (_ wv.Connector, err error) {
	c := &connector{Initiator: initiator, addresses: addresses{local: local}, transport: transport}
	if local.Port() != 0 {
		if c.reserved, err = transport.Listen(local); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *connector) Connect(ctx context.Context, pair wv.QueuePair, remote netip.AddrPort, terms wv.Terms) (wv.Terms, error) {
	_ = c.Close() // This frees the port for the dial.
	conn, answer, err := c.request(ctx, remote, terms)
	if err != nil {
		return answer, err
	}
	if c.addresses = addressesOf(c.transport, conn); c.peer.Addr().IsUnspecified() {
		c.peer = remote
	}
	c.peer = netip.AddrPortFrom(c.peer.Addr(), remote.Port()) // and not one that a port mapper put in its place
	answer.Inbound, answer.Outbound = min(answer.Inbound, terms.Inbound), min(answer.Outbound, terms.Outbound)
	answer.Rate, answer.Tuning = terms.Rate, terms.Tuning
	if err = attach(c.Initiator, conn, pair, answer); err != nil {
		_ = conn.Close()
		c.Discard()
	}
	return answer, err
}

// request is Request, again if that comes too late.
func (c *connector) request(ctx context.Context, remote netip.AddrPort, terms wv.Terms) (net.Conn, wv.Terms, error) {
	const attempts = 8
	for attempt := 1; ; attempt++ {
		began := time.Now()
		conn, answer, err := c.Request(ctx, c.local, remote, terms)
		// A listener of ours waits at least that long, so a quicker peer means something else.
		if !errors.Is(err, ErrLate) || time.Since(began) < shortRequestTime || attempt == attempts {
			return conn, answer, err
		}
	}
}

func (c *connector) Close() error {
	if c.reserved != nil {
		_ = c.reserved.Close()
		c.reserved = nil
	}
	return nil
}

type acceptor struct {
	Responder
	addresses
	conn net.Conn  // nil once it is rejected or has become a link
	owed *wv.Terms // the answer, from Prepare until it is sent
}

// NewAcceptor returns the acceptor of the request that responder has read from conn.
func NewAcceptor(transport Transport, responder Responder, conn net.Conn) wv.Acceptor {
	a := &acceptor{Responder: responder, addresses: addressesOf(transport, conn), conn: conn}
	if a.local.Addr().IsUnspecified() {
		a.local = netip.AddrPortFrom(responder.Destination(), a.local.Port())
	}
	return a
}

// readRequest returns the acceptor of a client's request, or else closes conn
// and returns nil.
func readRequest(transport Transport, conn net.Conn) wv.Acceptor {
	responder, valid := transport.ReadRequest(conn)
	if valid {
		return NewAcceptor(transport, responder, conn)
	}
	if responder != nil {
		_ = responder.SendReject(conn, nil) // A peer that has left needs no answer.
	}
	_ = conn.Close()
	return nil
}

func (a *acceptor) Prepare(pair wv.QueuePair, terms wv.Terms) error {
	if err := attach(a.Responder, a.conn, pair, terms); err != nil {
		return err
	}
	a.conn, a.owed = nil, &terms
	return nil
}

func (a *acceptor) Accept(ctx context.Context, _ wv.QueuePair, terms wv.Terms) (rejectData []byte, err error) {
	a.owed = nil
	if err := a.SendAccept(terms); err != nil {
		return nil, err
	}
	return a.AwaitComplete(ctx)
}

func (a *acceptor) Reject(privateData []byte) error {
	conn := a.conn
	if conn == nil {
		return nil
	}
	a.conn = nil
	defer conn.Close()
	return a.SendReject(conn, privateData)
}

func (a *acceptor) Close() error {
	if a.owed != nil { // The link has ended, so this only frees what the answer holds.
		_ = a.SendAccept(*a.owed)
	}
	_ = a.Reject(nil) // A peer that has left needs no answer.
	return nil
}
