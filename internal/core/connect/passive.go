package connect

import (
	"context"
	"net"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// expectRoomForRequest returns nil if c can take a request.
func (c *Connector) expectRoomForRequest() error {
	if err := c.expect(nd.ConnectionActive, unused); err != nil {
		return err
	}
	if c.bound.IsValid() {
		return fault.New(nd.AddressAlreadyAssociated, "the connector is bound to %v, and so can only Connect", c.bound)
	}
	return nil
}

// hold puts request in c.
func (c *Connector) hold(request wv.Acceptor) {
	c.update(func() {
		c.state, c.passive, c.awaited = requested, request, awaitedRequest{}
		c.recordPeer(request, request.Offer(), c.adapter.Info.MaxInboundReadLimit, c.adapter.Info.MaxOutboundReadLimit)
	})
}

// ReadRequest starts to read a request from conn, which it takes over only if it succeeds.
func (c *Connector) ReadRequest(conn *net.TCPConn, ov *nd.Overlapped) error {
	const op = "ReadConnectionRequest"
	return c.start(op, ov, func() error {
		if conn == nil {
			return fault.New(nd.InvalidParameter1, "the TCP connection is nil")
		}
		if err := c.expectRoomForRequest(); err != nil {
			return err
		}
		c.update(func() { c.state = listening })
		c.goTask(op, ov, func(ctx context.Context) error {
			request, err := c.adapter.Device.ReadRequest(ctx, conn)
			if err != nil {
				c.stopAwaiting()
				return overlapped.Blame(ctx, err)
			}
			c.hold(request)
			_, peer := request.Addresses()
			c.adapter.Log.Debug("connection requested", "peer", peer)
			return nil
		})
		return nil
	})
}
