//go:build windows && !386

package ndspi

import (
	"context"
	"net/netip"
	"runtime"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

// A connector is the active end of a connection.
type connector struct{ *connection }

func (d *device) CreateConnector(local netip.AddrPort) (wv.Connector, error) {
	c, err := d.newConnection()
	if err != nil {
		return nil, err
	}
	if err := d.check(c.object.bind(ndabi.ConnectorBind, local), "bind a connector"); err != nil {
		c.Close()
		return nil, err
	}
	return connector{c}, nil
}

func (c connector) Connect(ctx context.Context, qp wv.QueuePair, remote netip.AddrPort, terms wv.Terms) (wv.Terms, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := qp.(*queuePair)
	pair, err := q.retain()
	if err != nil {
		return wv.Terms{}, err
	}
	defer pair.release()
	q.setConnecting(true)
	status := c.device.port.start(c.object, ndabi.ConnectorConnect, func(pins *runtime.Pinner) []uintptr {
		sockaddr, length := pinSockaddr(pins, remote)
		return append([]uintptr{address(pair), sockaddr, length}, pinTerms(pins, terms)...)
	}).await(ctx)
	if status == nd.Success {
		defer q.setConnecting(false) // once it has the connection
	} else {
		defer q.renew(pair)
	}
	switch {
	case status == nd.Canceled && ctx.Err() != nil:
		return wv.Terms{}, fault.Interrupted(ctx)
	case status == nd.ConnectionRefused:
		data, _ := c.privateData() // There is none without a Reject.
		return wv.Terms{PrivateData: data}, c.device.check(status, "connect")
	case status != nd.Success:
		return wv.Terms{}, c.device.check(status, "connect")
	}
	c.state = answered
	if err := c.readPeer(); err != nil {
		c.pair = q
		c.endPair(hardware.Certain, err) // The vendor's queue pair is spent.
		return wv.Terms{}, err
	}
	if !c.attach(q) {
		return wv.Terms{}, hardware.ErrEnded
	}
	return c.peerTerms, nil
}

// pinTerms returns the arguments with which Connect and Accept end.
func pinTerms(pins *runtime.Pinner, terms wv.Terms) []uintptr {
	return []uintptr{uintptr(terms.Inbound), uintptr(terms.Outbound), pinSlice(pins, terms.PrivateData), uintptr(len(terms.PrivateData))}
}

func (c connector) Complete(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state != answered {
		return hardware.ErrEnded
	}
	return c.establish(ctx, c.device.port.start(c.object, ndabi.ConnectorCompleteConnect, nil).await(ctx))
}

// An acceptor is the passive end of a connection.
type acceptor struct{ *connection }

func (a acceptor) Offer() wv.Terms { return a.peerTerms }

// Prepare has nothing to take, since ND2 does it all in Accept.
func (acceptor) Prepare(wv.QueuePair, wv.Terms) error { return nil }

func (a acceptor) Accept(ctx context.Context, qp wv.QueuePair, terms wv.Terms) (rejectData []byte, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	q := qp.(*queuePair)
	pair, err := q.retain()
	if err != nil {
		return nil, err
	}
	defer pair.release()
	if !a.attach(q) {
		return nil, hardware.ErrEnded
	}
	status := a.device.port.start(a.object, ndabi.ConnectorAccept, func(pins *runtime.Pinner) []uintptr {
		return append([]uintptr{address(pair)}, pinTerms(pins, terms)...)
	}).await(ctx)
	// GetPrivateData might still give the request's data after a failure, so that of a Reject is not asked for.
	return nil, a.establish(ctx, status)
}
