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
	"github.com/netdirect-go/netdirect/wv/internal/lobby"
)

func listen(address netip.AddrPort) (net.Listener, error) {
	socket, err := net.ListenUnix(network, socketName(address))
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, fault.New(nd.SharingViolation, "the port is in use; choose another, or 0 for any")
	} else if err != nil {
		return nil, fault.System(err, "cannot take the port")
	}
	return socket, nil
}

func (d *device) CreateListener(address netip.AddrPort) (wv.Listener, error) {
	socket, err := listen(address)
	if err != nil {
		return nil, err
	}
	return lobby.Open(socket, d.greet), nil
}

// greet reads a request. A refusal tells the client our versions.
func (d *device) greet(client net.Conn) wv.Acceptor {
	conn, _ := client.(*net.UnixConn)
	a := &acceptor{conn: conn, connection: connection{device: d, local: addressOf(conn.LocalAddr()), peer: addressOf(conn.RemoteAddr())}}
	if checkUser(conn) == nil {
		if p, err := awaitPacket(conn); err == nil {
			p.closeFile()
			if request, err := parseHello(p.data); err == nil && request.packet == packetRequest {
				a.offer = request.terms
				return a
			}
		}
	}
	_ = a.Close()
	return nil
}

type acceptor struct {
	connection
	conn  *net.UnixConn // until it is answered
	offer wv.Terms
}

func (a *acceptor) Offer() wv.Terms { return a.offer }

func (a *acceptor) Accept(ctx context.Context, pair wv.QueuePair, terms wv.Terms) (rejectData []byte, err error) {
	shared, err := a.answer(terms)
	if err != nil {
		return nil, err
	}
	conn := a.conn
	a.conn = nil
	if err := a.attach(conn, shared, acceptorRole, pair, terms); err != nil {
		return nil, err
	}
	if err = a.link.handshake.Await(ctx); nd.StatusOf(err) == nd.ConnectionAborted {
		rejectData = a.link.rejectData // the link has ended, and changes no more
	}
	return rejectData, err
}

// answer makes the connection's area, and sends it with our terms.
func (a *acceptor) answer(terms wv.Terms) (*area, error) {
	file, err := sharedmem.NewFile("netdirect-shm", areaSize)
	if err != nil {
		return nil, fault.System(err, "cannot create the connection's shared memory")
	}
	defer unix.Close(file)
	shared, err := mapArea(file)
	if err != nil {
		return nil, err
	}
	if _, _, err = a.conn.WriteMsgUnix(encodeHello(packetAccept, terms), unix.UnixRights(file), nil); err != nil {
		shared.vacate()
		return nil, gaveUp(err)
	}
	return shared, nil
}

func gaveUp(err error) error {
	if errors.Is(err, unix.ETOOMANYREFS) {
		return fault.System(unix.EMFILE, "too many descriptors are on their way to peers")
	}
	return fault.As(nd.ConnectionAborted, "the connecting side gave up", fault.System(err, ""))
}

func (a *acceptor) Reject(privateData []byte) error {
	conn := a.conn
	if conn == nil {
		return nil
	}
	a.conn = nil
	defer conn.Close()
	if _, err := conn.Write(encodeHello(packetReject, wv.Terms{PrivateData: privateData})); err != nil {
		return gaveUp(err)
	}
	return nil
}

func (a *acceptor) Close() error {
	_ = a.Reject(nil) // a peer that has left needs no answer
	return nil
}
