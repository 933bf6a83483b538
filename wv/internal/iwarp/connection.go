package iwarp

import (
	"context"
	"net"
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// transport is the softcm.Transport of a device: TCP, with MPA as the handshake.
type transport struct{ device *device }

func (transport) AddrPort(name net.Addr) netip.AddrPort { return netif.AddrPort(name) }

// A connection is the softcm.Side of both the initiator and the responder.
type connection struct {
	device *device
	mode   linkMode // what the MPA frames have settled
	link   *link
}

func (c *connection) NewLink(pair *soft.QueuePair, conn net.Conn, terms wv.Terms) (_ soft.Link, err error) {
	if err = pace(conn, terms.Rate); err != nil {
		return nil, err
	}
	if err = classifyConn(conn, terms.Tuning.TrafficClass); err != nil {
		return nil, err
	}
	if c.link, err = newLink(c.device, pair, conn, c.mode); err != nil {
		return nil, err
	}
	c.link.socket.limitBackoff(c.device.silenceLimit())
	return c.link, nil
}

func (c *connection) Linger(ctx context.Context) error {
	select {
	case <-c.link.closed:
		return c.link.closeErr
	case <-ctx.Done():
		return fault.Interrupted(ctx)
	}
}
