package iwarp

import (
	"context"
	"net"
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// A connection is what both ends have in common.
type connection struct {
	sealed.Impl
	device      *device
	local, peer netip.AddrPort
	link        *link // nil until the MPA frames are exchanged
}

func (c *connection) noteAddresses(conn net.Conn) {
	c.local, c.peer = netif.AddrPort(conn.LocalAddr()), netif.AddrPort(conn.RemoteAddr())
}

func (c *connection) Addresses() (local, peer netip.AddrPort) { return c.local, c.peer }

// attach hands conn to the queue pair, or closes it.
func (c *connection) attach(conn net.Conn, pair wv.QueuePair, terms wv.Terms, mode linkMode) error {
	q := soft.Of(pair)
	err := q.Attach(terms.Inbound, terms.Outbound, func() (_ soft.Link, err error) {
		if err = pace(conn, terms.Rate); err != nil {
			return nil, err
		}
		c.link, err = newLink(c.device, q, conn, mode)
		return c.link, err
	})
	if err != nil {
		_ = conn.Close()
	}
	return err
}

func (c *connection) Linger(ctx context.Context) error {
	select {
	case <-c.link.closed:
		return c.link.closeErr
	case <-ctx.Done():
		return fault.Interrupted(ctx)
	}
}
