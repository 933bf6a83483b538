package iwarp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
	"github.com/netdirect-go/netdirect/wv/internal/softcm"
)

func (t transport) Listen(address netip.AddrPort) (net.Listener, error) {
	socket, err := t.device.listen(address)
	if err != nil {
		return nil, err // and not a nil pointer in an interface
	}
	return socket, nil
}

var errPortInUse = fault.New(nd.SharingViolation, "the TCP port is in use; choose another, or 0 for any")

// listenTCP takes a port, after prepare if that is not nil.
func (d *device) listenTCP(address netip.AddrPort, prepare func(syscall.RawConn) error) (*net.TCPListener, error) {
	config := net.ListenConfig{KeepAlive: -1, KeepAliveConfig: d.keepAlive()}
	config.Control = func(_, _ string, raw syscall.RawConn) (err error) {
		if prepare != nil {
			err = prepare(raw)
		}
		return cmp.Or(err, tune(raw, address.Addr()), classify(raw, address.Addr(), d.Options.Tuning.TrafficClass))
	}
	config.SetMultipathTCP(false) // iWARP cards know only TCP.
	network := "tcp6"
	if address.Addr().Is4() {
		network = "tcp4"
	}
	socket, err := config.Listen(context.Background(), network, netif.ForNet(address).String())
	if fault.SystemStatus(err) == nd.SharingViolation {
		return nil, errPortInUse
	} else if errors.Is(err, nd.NotSupported) { // the traffic class
		return nil, errors.Unwrap(err)
	} else if err != nil {
		return nil, fault.System(err, "cannot take the TCP port")
	}
	tcp, _ := socket.(*net.TCPListener)
	return tcp, nil
}

// tune sets up a socket that is yet to connect or listen at address.
func tune(raw syscall.RawConn, address netip.Addr) error {
	if !address.IsLoopback() && !address.IsUnspecified() {
		return nil
	}
	return raw.Control(tuneForLoopback)
}

func (d *device) CreateListener(local netip.AddrPort) (wv.Listener, error) {
	return softcm.NewListener(transport{d}, local)
}

// ReadRequest rejects a client that is too slow with an MPA reply. Without a reply, the client
// would try again with revision 1. The reply lacks the flag enhanced, which tells an initiator
// that its request was not read.
func (t transport) ReadRequest(conn net.Conn) (_ softcm.Responder, valid bool) {
	request, err := readHello(conn, requestKey)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, false
	}
	return &responder{connection{device: t.device}, request}, err == nil && request.unacceptable() == nil
}

func (d *device) ReadRequest(ctx context.Context, conn *net.TCPConn) (wv.Acceptor, error) {
	if err := d.configure(conn); err != nil {
		return nil, fault.System(err, "cannot use the TCP connection")
	}
	stop := interrupt(ctx, conn)
	request, err := readHello(conn, requestKey)
	var explained *nd.Error
	switch {
	case !stop():
		return nil, fault.Interrupted(ctx)
	case errors.As(err, &explained):
		return nil, err
	case err != nil:
		return nil, fault.As(nd.ConnectionAborted, "the peer left before its MPA request was complete", fault.System(err, ""))
	}
	r := &responder{connection{device: d}, request}
	if err := request.unacceptable(); err != nil {
		_ = r.SendReject(conn, nil) // A peer that has left needs no answer.
		return nil, err
	}
	return softcm.NewAcceptor(transport{d}, r, conn), nil
}

// configure makes a connection of the program's like one from a listener of the device.
func (d *device) configure(conn *net.TCPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	// As in package net, a system may lack one of these options.
	_ = conn.SetNoDelay(true)
	if config := d.keepAlive(); config.Enable {
		_ = conn.SetKeepAliveConfig(config)
	} else {
		_ = conn.SetKeepAlive(false)
	}
	return cmp.Or(conn.SetDeadline(time.Time{}), tune(raw, netif.AddrPort(conn.LocalAddr()).Addr()))
}

// A responder is the passive side of MPA.
type responder struct {
	connection
	request hello
}

func (r *responder) Offer() wv.Terms { return r.request.terms() }

// Destination is not needed, since an accepted socket has the address.
func (r *responder) Destination() netip.Addr { return netip.Addr{} }

func (r *responder) acceptance(terms wv.Terms) hello {
	reply := r.request.reply(terms)
	if r.device.Options.CRC {
		reply.flags |= wantsCRC
	}
	return reply
}

func (r *responder) NewLink(pair *soft.QueuePair, conn net.Conn, terms wv.Terms) (soft.Link, error) {
	reply := r.acceptance(terms)
	r.mode = linkMode{crc: reply.has(wantsCRC), responder: true, awaitsSignal: reply.peerToPeer}
	return r.connection.NewLink(pair, conn, terms)
}

func (r *responder) SendAccept(terms wv.Terms) (err error) {
	reply := r.acceptance(terms)
	// The empty buffer of a new socket takes it whole.
	r.link.pair.Serve(func() { _, err = r.link.socket.write([][]byte{reply.encode(replyKey)}) })
	if err != nil {
		return fault.As(nd.ConnectionAborted, "it gave up", fault.System(err, ""))
	}
	return nil
}

func (r *responder) SendReject(conn net.Conn, privateData []byte) error {
	reply := r.request.reply(wv.Terms{PrivateData: privateData})
	reply.flags |= rejects
	if err := sendHello(conn, replyKey, &reply); err != nil {
		return fault.As(nd.ConnectionAborted, "the peer gave up", fault.System(err, ""))
	}
	return nil
}

func (r *responder) AwaitComplete(ctx context.Context) (rejectData []byte, err error) {
	return nil, r.link.handshake.Await(ctx)
}
