// Package softcm is the connection manager of the software providers: their
// connector, listener and acceptor. A provider supplies a [Transport], which
// makes the sockets and speaks the handshake.
//
// In a handshake the initiator sends a request, and the responder accepts or
// rejects it. After an accept, each side turns its socket into the link of a
// queue pair, and the initiator completes or rejects the connection.
package softcm

import (
	"context"
	"net"
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// ErrLate says that a request came too late for its listener. On a busy host that
// happens to honest clients too, so the connector tries again.
var ErrLate = fault.New(nd.ConnectionRefused, "the listener gave up waiting for the request")

// A Transport is a provider's kind of socket, and its handshake.
type Transport interface {
	// Listen takes the port at local.
	Listen(local netip.AddrPort) (net.Listener, error)
	// AddrPort returns the address and port that a socket's name stands for.
	AddrPort(name net.Addr) netip.AddrPort
	// ReadRequest reads a client's request, under the read deadline of conn. An
	// invalid one is rejected, or gets no answer if the responder is nil.
	ReadRequest(conn net.Conn) (responder Responder, valid bool)
}

// A Side is a provider's state for one end of a connection.
type Side interface {
	// NewLink makes the link from conn, under the queue pair's lock. After a
	// failure it leaves conn open if it can.
	NewLink(pair *soft.QueuePair, conn net.Conn, terms wv.Terms) (soft.Link, error)
	// Linger is that of wv.Connection.
	Linger(ctx context.Context) error
}

// An Initiator is the active side of a handshake.
type Initiator interface {
	Side
	// Request dials remote, offers terms, and returns the socket and the terms
	// of the accept. The port of local may be 0. After a failure no socket is
	// left, and the answer has the private data of a reject. The error is ErrLate
	// if the listener gave up waiting for the request.
	Request(ctx context.Context, local, remote netip.AddrPort, terms wv.Terms) (conn net.Conn, answer wv.Terms, err error)
	// Discard frees what an accept brought, if no link has come of it.
	Discard()
	// Complete and Reject are those of wv.Connector, and follow NewLink.
	Complete(ctx context.Context) error
	Reject(privateData []byte) error
}

// A Responder is the passive side of a handshake.
type Responder interface {
	Side
	// Offer returns the terms of the request.
	Offer() wv.Terms
	// Destination returns the address that the client asked a wildcard socket for.
	Destination() netip.Addr
	// SendAccept follows NewLink, once, and answers through the link unless that has ended.
	SendAccept(terms wv.Terms) error
	// SendReject takes the place of NewLink, and leaves conn open.
	SendReject(conn net.Conn, privateData []byte) error
	// AwaitComplete follows SendAccept, and ends as Accept of wv.Acceptor does.
	AwaitComplete(ctx context.Context) (rejectData []byte, err error)
}
