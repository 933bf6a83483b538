package iwarp

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/lobby"
)

func (d *device) listen(address netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1, KeepAliveConfig: d.keepAlive()}
	config.Control = func(_, _ string, raw syscall.RawConn) error { return tune(raw, address.Addr()) }
	config.SetMultipathTCP(false) // iWARP cards know only TCP
	socket, err := config.Listen(context.Background(), "tcp", address.String())
	if fault.SystemStatus(err) == nd.SharingViolation {
		return nil, fault.New(nd.SharingViolation, "the TCP port is in use; choose another, or 0 for any")
	} else if err != nil {
		return nil, fault.System(err, "cannot take the TCP port")
	}
	return socket, nil
}

// tune sets up a socket that is yet to connect or listen at address.
func tune(raw syscall.RawConn, address netip.Addr) error {
	if !address.IsLoopback() {
		return nil
	}
	return raw.Control(tuneForLoopback)
}

func (d *device) CreateListener(address netip.AddrPort) (wv.Listener, error) {
	socket, err := d.listen(address)
	if err != nil {
		return nil, err
	}
	return lobby.Open(socket, d.greet), nil
}

// greet reads an MPA request. A client that is slow to send one is rejected in
// words, since silence would have it try again with revision 1.
func (d *device) greet(conn net.Conn) wv.Acceptor {
	request, err := readHello(conn, requestKey)
	a := &acceptor{connection: connection{device: d}, conn: conn, request: request}
	a.noteAddresses(conn)
	switch {
	case err == nil && request.unacceptable() == nil:
		return a
	case err == nil, errors.Is(err, os.ErrDeadlineExceeded):
		_ = a.Close()
	default:
		_ = conn.Close()
	}
	return nil
}

// An acceptor is the MPA responder.
type acceptor struct {
	connection
	conn    net.Conn // until it is answered
	request hello
}

func (a *acceptor) Offer() wv.Terms { return a.request.terms() }

func (a *acceptor) Accept(ctx context.Context, pair wv.QueuePair, terms wv.Terms) ([]byte, error) {
	reply := a.request.acceptance(terms)
	if a.device.Options.CRC {
		reply.flags |= wantsCRC
	}
	conn := a.conn
	a.conn = nil
	if err := sendHello(conn, replyKey, &reply); err != nil {
		_ = conn.Close()
		return nil, fault.As(nd.ConnectionAborted, "it gave up", fault.System(err, ""))
	}
	mode := linkMode{crc: reply.has(wantsCRC), responder: true, awaitsSignal: reply.peerToPeer}
	if err := a.attach(conn, pair, terms, mode); err != nil {
		return nil, err
	}
	return nil, a.link.handshake.Await(ctx)
}

func (a *acceptor) Reject(privateData []byte) error {
	conn := a.conn
	if conn == nil {
		return nil
	}
	a.conn = nil
	defer conn.Close()
	reply := a.request.reply()
	reply.flags, reply.privateData = reply.flags|rejects, privateData
	if err := sendHello(conn, replyKey, &reply); err != nil {
		return fault.As(nd.ConnectionAborted, "the peer gave up", fault.System(err, ""))
	}
	return nil
}

func (a *acceptor) Close() error {
	_ = a.Reject(nil) // a peer that has left needs no answer
	return nil
}
