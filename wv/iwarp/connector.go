package iwarp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A connector is the MPA initiator.
type connector struct {
	connection
	source   netip.AddrPort
	reserved net.Listener // holds a chosen port until Connect
	ready    wv.Opcode    // the empty request that tells the peer that it may send
}

func (d *device) CreateConnector(source netip.AddrPort) (wv.Connector, error) {
	c := &connector{connection: connection{device: d}, source: source, ready: wv.OpWrite}
	if source.Port() != 0 {
		var err error
		if c.reserved, err = d.listen(source); err != nil {
			return nil, err
		}
	}
	return c, nil
}

var errHungUp = fault.New(nd.ConnectionRefused, "the peer closed the connection without an MPA reply")

func (c *connector) Connect(ctx context.Context, pair wv.QueuePair, remote netip.AddrPort, terms wv.Terms) (wv.Terms, error) {
	_ = c.Close() // frees the port for the dial
	request := hello{
		revision: latestRevision, flags: enhanced, inbound: terms.Inbound, outbound: terms.Outbound,
		peerToPeer: true, readyByWrite: true, readyByRead: terms.Outbound > 0, privateData: terms.PrivateData,
	}
	if c.device.Options.CRC {
		request.flags |= wantsCRC
	}
	conn, reply, err := c.exchange(ctx, remote, &request)
	if errors.Is(err, errHungUp) { // which is how a revision 1 responder declines revision 2
		request.revision, request.flags = 1, request.flags&^enhanced
		conn, reply, err = c.exchange(ctx, remote, &request)
	}
	if err != nil {
		return wv.Terms{}, err
	}
	answer := reply.terms()
	answer.Inbound, answer.Outbound = min(answer.Inbound, terms.Inbound), min(answer.Outbound, terms.Outbound)
	answer.Rate = terms.Rate
	if err := c.judge(conn, &request, &reply); err != nil {
		c.abandon(conn)
		return answer, err
	}
	c.noteAddresses(conn)
	return answer, c.attach(conn, pair, answer, linkMode{crc: request.has(wantsCRC) || reply.has(wantsCRC)})
}

func (c *connector) exchange(ctx context.Context, remote netip.AddrPort, request *hello) (net.Conn, hello, error) {
	conn, err := c.dial(ctx, remote)
	if err != nil {
		return nil, hello{}, err
	}
	var reply hello
	if err = sendHello(conn, requestKey, request); err == nil {
		stop := interrupt(ctx, conn)
		if reply, err = readHello(conn, replyKey); !stop() {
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
func (c *connector) abandon(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok && c.source.Port() != 0 {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func (c *connector) dial(ctx context.Context, remote netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{
		LocalAddr:       net.TCPAddrFromAddrPort(c.source),
		Timeout:         c.device.silenceLimit(),
		KeepAlive:       -1, // leaves it to KeepAliveConfig
		KeepAliveConfig: c.device.keepAlive(),
		Control: func(_, _ string, raw syscall.RawConn) error {
			return errors.Join(prepareDial(raw, c.source.Port()), tune(raw, remote.Addr()))
		},
	}
	conn, err := dialer.DialContext(ctx, "tcp", remote.String())
	status := fault.SystemStatus(err)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, fault.Interrupted(ctx)
	case status == nd.ConnectionRefused, status == nd.ConnectionAborted:
		return nil, fault.New(nd.ConnectionRefused, "nothing listens there")
	case status == nd.IOTimeout:
		return nil, fault.New(nd.IOTimeout, "the host does not answer")
	case isAddressTaken(err) && c.source.Port() != 0:
		return nil, fault.New(nd.AddressAlreadyExists, "a connection from %v to there exists, or has only just ended", c.source)
	case isAddressTaken(err):
		return nil, fault.New(nd.TooManyAddresses, "no local port is free on %v", c.source.Addr())
	}
	return nil, fault.System(err, "cannot connect from "+c.source.Addr().String())
}

// judge returns why the reply does not lead to a connection, or nil.
func (c *connector) judge(conn net.Conn, request, reply *hello) error {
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
	case reply.readyByRead && request.readyByRead:
		c.ready = wv.OpRead
		return nil
	default:
		code = codeNoMatchingRTR
	}
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(appendTerminate(nil, code, nil, request.has(wantsCRC) || reply.has(wantsCRC))) // a courtesy
	return fault.New(nd.ConnectionRefused, "the peer's MPA reply does not fit the request: %v", code)
}

// Complete sends the ready signal, also to a peer that did not ask for one: that
// may send only after its first frame has arrived.
func (c *connector) Complete(ctx context.Context) error {
	if delay := c.device.Options.FirstFrameDelay; delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return fault.Interrupted(ctx)
		}
	}
	return c.link.signalReady(c.ready)
}

// Reject has nothing to say that the end of the queue pair does not.
func (c *connector) Reject([]byte) error { return nil }

func (c *connector) Close() error {
	if c.reserved != nil {
		_ = c.reserved.Close()
		c.reserved = nil
	}
	return nil
}
