package iwarp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/softcm"
)

// An initiator is the active side of MPA.
type initiator struct {
	connection
	source netip.AddrPort // its port is 0 unless the program chose one, or a port mapper was told one
	class  int            // the traffic class, from the first segment on
	ready  wv.Opcode      // the empty request that tells the peer that it may send
}

func (d *device) CreateConnector(local netip.AddrPort) (wv.Connector, error) {
	return softcm.NewConnector(transport{d}, &initiator{connection: connection{device: d}, ready: wv.OpWrite}, local)
}

var (
	errNoListener = fault.New(nd.ConnectionRefused, "nothing listens there; check that the server is running, and uses iWARP too")
	errHungUp     = fault.New(nd.ConnectionRefused, "the peer closed the connection without an MPA reply")
)

func (c *initiator) Request(ctx context.Context, local, remote netip.AddrPort, terms wv.Terms) (net.Conn, wv.Terms, error) {
	c.source, c.class = local, terms.Tuning.TrafficClass
	request := hello{
		revision: latestRevision, flags: enhanced, inbound: terms.Inbound, outbound: terms.Outbound,
		// Chelsio's cards ask for the Read whatever is offered, and make room for it at a limit of 0.
		peerToPeer: true, readyByWrite: true, readyByRead: true, privateData: terms.PrivateData,
	}
	if c.device.Options.CRC {
		request.flags |= wantsCRC
	}
	conn, reply, err := c.exchange(ctx, remote, &request)
	if errors.Is(err, errHungUp) { // This is how a revision 1 responder declines revision 2.
		request.revision, request.flags = 1, request.flags&^enhanced
		conn, reply, err = c.exchange(ctx, remote, &request)
	}
	if err != nil {
		return nil, wv.Terms{}, err
	}
	c.mode = linkMode{crc: request.has(wantsCRC) || reply.has(wantsCRC)}
	if err := c.checkReply(conn, &request, &reply); err != nil {
		c.abandon(conn)
		return nil, reply.terms(), err
	}
	return conn, reply.terms(), nil
}

// exchange dials remote, sends the request and reads the reply.
func (c *initiator) exchange(ctx context.Context, remote netip.AddrPort, request *hello) (net.Conn, hello, error) {
	conn, err := c.dialListener(ctx, remote)
	if err != nil {
		return nil, hello{}, err
	}
	var reply hello
	err = sendHello(conn, requestKey, request)
	if err == nil {
		stop := interrupt(ctx, conn)
		reply, err = readHello(conn, replyKey)
		if !stop() {
			err = fault.Interrupted(ctx)
		}
	}
	if err == nil {
		return conn, reply, nil
	}
	c.abandon(conn)
	var explained *nd.Error
	switch {
	case errors.As(err, &explained):
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), fault.SystemStatus(err) == nd.ConnectionAborted:
		err = errHungUp
	default:
		err = fault.System(err, "no MPA reply")
	}
	return nil, hello{}, err
}

// abandon closes the connection of a failed attempt. One from a chosen port is
// reset, or TCP would keep that port from the next attempt for a while.
func (c *initiator) abandon(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok && c.source.Port() != 0 {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func (c *initiator) dial(ctx context.Context, remote netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{
		LocalAddr:       net.TCPAddrFromAddrPort(netif.ForNet(c.source)),
		Timeout:         c.device.silenceLimit(),
		KeepAlive:       -1, // KeepAliveConfig alone decides.
		KeepAliveConfig: c.device.keepAlive(),
		Control: func(_, _ string, raw syscall.RawConn) error {
			return cmp.Or(prepareDial(raw, c.source.Port()), tune(raw, remote.Addr()), classify(raw, remote.Addr(), c.class))
		},
	}
	conn, err := dialer.DialContext(ctx, "tcp", netif.ForNet(remote).String())
	status := fault.SystemStatus(err)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, fault.Interrupted(ctx)
	case status == nd.ConnectionRefused, status == nd.ConnectionAborted:
		return nil, errNoListener
	case errors.Is(err, nd.NotSupported): // the traffic class
		return nil, errors.Unwrap(err)
	case status == nd.IOTimeout:
		return nil, fault.New(nd.IOTimeout, "the host does not answer")
	case isAddressTaken(err) && c.source.Port() != 0:
		return nil, fault.New(nd.AddressAlreadyExists, "a connection from %v to there exists, or has only just ended", c.source)
	case isAddressTaken(err):
		return nil, fault.New(nd.TooManyAddresses, "no local port is free on %v", c.source.Addr())
	}
	return nil, fault.System(err, "cannot connect from "+c.source.Addr().String())
}

// checkReply returns why the reply does not lead to a connection, or nil.
func (c *initiator) checkReply(conn net.Conn, request, reply *hello) error {
	if reply.flags == rejects && reply.revision == latestRevision && len(reply.privateData) == 0 {
		return softcm.ErrLate
	}
	if reply.has(rejects) {
		return fault.New(nd.ConnectionRefused, "the peer rejected the request, or its listener is not taking any")
	}
	if err := reply.unacceptable(); err != nil {
		return err
	}
	var code terminateCode
	switch {
	case reply.outbound > request.inbound && reply.outbound != limitMask:
		code = codeInsufficientIRD
	case !reply.peerToPeer || reply.readyByWrite:
		return nil
	case reply.readyByRead:
		c.ready = wv.OpRead
		return nil
	default:
		code = codeNoMatchingRTR
	}
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(appendTerminate(nil, code, nil, c.mode.crc)) // The attempt fails either way.
	return fault.New(nd.ConnectionRefused, "the peer's MPA reply does not fit the request: %v", code)
}

func (c *initiator) Discard() {}

// Complete sends the ready signal, also to a peer that did not ask for one: that
// may send only after its first frame has arrived.
func (c *initiator) Complete(context.Context) error { return c.link.signalReady(c.ready) }

// Reject sends nothing, since MPA has no frame for it. The peer sees the
// connection end with the queue pair.
func (c *initiator) Reject([]byte) error { return nil }
