package shm

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
	"github.com/netdirect-go/netdirect/wv/internal/softcm"
)

func (transport) Listen(address netip.AddrPort) (net.Listener, error) {
	socket, err := net.ListenUnix(network, socketName(address))
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, fault.New(nd.SharingViolation, "the port is in use; choose another, or 0 for any")
	} else if err != nil {
		return nil, socketFailure(err, "cannot take the port")
	}
	return socket, nil
}

func socketFailure(err error, what string) error {
	if errors.Is(err, unix.EAFNOSUPPORT) {
		return fault.New(nd.AccessViolation, "a sandbox forbids the Unix sockets that shm needs; allow AF_UNIX, or use the provider iwarp")
	}
	return fault.System(err, what)
}

func (d *device) CreateListener(local netip.AddrPort) (wv.Listener, error) {
	return softcm.NewListener(transport{d}, local)
}

func (d *device) ReadRequest(context.Context, *net.TCPConn) (wv.Acceptor, error) {
	return nil, fault.New(nd.NotSupported, "shm does not run over TCP; use the provider iwarp")
}

// ReadRequest has every invalid request rejected, which tells the client our version.
func (t transport) ReadRequest(client net.Conn) (_ softcm.Responder, valid bool) {
	conn, _ := client.(*net.UnixConn)
	r := &responder{connection: connection{device: t.device, role: acceptorRole}}
	if err := checkUser(conn); err != nil {
		t.device.Options.Log().Warn("request refused", "peer", addressOf(conn.RemoteAddr()), "error", err)
		if errors.Is(err, os.ErrPermission) {
			r.reason = []byte{byte(rejectedUser)}
		}
		return r, false
	}
	p, err := awaitPacket(conn)
	if err != nil {
		r.reason = []byte{byte(rejectedLate)}
		return r, false
	}
	p.closeFile()
	if r.hello, err = parseHello(p.data); err != nil {
		t.device.Options.Log().Warn("request refused", "peer", addressOf(conn.RemoteAddr()), "error", err)
	}
	isForWildcard := addressOf(conn.LocalAddr()).Addr().IsUnspecified()
	return r, err == nil && r.hello.packet == packetRequest && (!isForWildcard || r.Destination().IsLoopback())
}

// A responder is the passive side of the handshake.
type responder struct {
	connection
	reason []byte // the trailer of a reject
	file   int    // the area's, from NewLink until SendAccept
}

func (r *responder) Offer() wv.Terms { return r.hello.terms }

func (r *responder) Destination() netip.Addr {
	address, _ := netip.AddrFromSlice(r.hello.trailer[:min(len(r.hello.trailer), net.IPv4len)])
	return address
}

// NewLink makes the connection's area too.
func (r *responder) NewLink(pair *soft.QueuePair, conn net.Conn, terms wv.Terms) (link soft.Link, err error) {
	if r.file, err = sharedmem.NewFile("netdirect-shm", areaSize); err != nil {
		return nil, fault.System(err, "cannot create the connection's shared memory")
	}
	if r.area, err = mapArea(r.file); err == nil {
		if link, err = r.connection.NewLink(pair, conn, terms); err == nil {
			return link, nil
		}
		r.area.vacate()
	}
	_ = unix.Close(r.file)
	return nil, err
}

// SendAccept sends the area with our terms.
func (r *responder) SendAccept(terms wv.Terms) (err error) {
	defer unix.Close(r.file)
	r.link.pair.Serve(func() { err = sendPacket(r.link.fd, encodeHello(packetAccept, terms), r.file) })
	if err != nil {
		return gaveUp(err)
	}
	return nil
}

func (r *responder) SendReject(conn net.Conn, privateData []byte) error {
	if _, err := conn.Write(encodeHello(packetReject, wv.Terms{PrivateData: privateData}, r.reason...)); err != nil {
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
