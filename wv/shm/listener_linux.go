package shm

import (
	"context"
	"errors"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/softcm"
)

func (transport) Listen(address netip.AddrPort) (net.Listener, error) {
	socket, err := net.ListenUnix(network, socketName(address))
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, fault.New(nd.SharingViolation, "the port is in use; choose another, or 0 for any")
	} else if err != nil {
		return nil, fault.System(err, "cannot take the port")
	}
	return socket, nil
}

func (d *device) CreateListener(local netip.AddrPort) (wv.Listener, error) {
	return softcm.NewListener(transport{d}, local)
}

func (d *device) ReadRequest(context.Context, *net.TCPConn) (wv.Acceptor, error) {
	return nil, fault.New(nd.NotSupported, "shm does not run over TCP; use the provider iwarp")
}

// ReadRequest has every invalid request rejected, which tells the client our versions.
func (t transport) ReadRequest(client net.Conn) (_ softcm.Responder, valid bool) {
	conn, _ := client.(*net.UnixConn)
	r := &responder{connection{device: t.device, role: acceptorRole}}
	if checkUser(conn) != nil {
		return r, false
	}
	p, err := awaitPacket(conn)
	if err != nil {
		return r, false
	}
	p.closeFile()
	r.hello, err = parseHello(p.data)
	return r, err == nil && r.hello.packet == packetRequest
}

// A responder is the passive side of the handshake.
type responder struct{ connection }

func (r *responder) Offer() wv.Terms { return r.hello.terms }

// SendAccept makes the connection's area, and sends it with our terms.
func (r *responder) SendAccept(client net.Conn, terms wv.Terms) error {
	chosen := r.hello.common()
	file, err := sharedmem.NewFile("netdirect-shm", chosen.areaSize())
	if err != nil {
		return fault.System(err, "cannot create the connection's shared memory")
	}
	defer unix.Close(file)
	if r.area, err = mapArea(file, chosen); err != nil {
		return err
	}
	conn, _ := client.(*net.UnixConn)
	if _, _, err = conn.WriteMsgUnix(hello{packetAccept, chosen, chosen, terms}.encode(), unix.UnixRights(file), nil); err != nil {
		r.Discard()
		return gaveUp(err)
	}
	return nil
}

func (r *responder) SendReject(conn net.Conn, privateData []byte) error {
	if _, err := conn.Write(encodeHello(packetReject, wv.Terms{PrivateData: privateData})); err != nil {
		return gaveUp(err)
	}
	return nil
}

func (r *responder) AwaitComplete(ctx context.Context) (rejectData []byte, err error) {
	err = r.link.handshake.Await(ctx)
	if nd.StatusOf(err) == nd.ConnectionAborted {
		rejectData = r.link.rejectData // The link has ended, and changes no more.
	}
	return rejectData, err
}

// gaveUp explains why an answer could not be sent.
func gaveUp(err error) error {
	if errors.Is(err, unix.ETOOMANYREFS) {
		return fault.System(unix.EMFILE, "too many descriptors are on their way to peers")
	}
	return fault.As(nd.ConnectionAborted, "the connecting side gave up", fault.System(err, ""))
}
