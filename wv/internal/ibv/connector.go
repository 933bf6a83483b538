//go:build linux

package ibv

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/ports"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

const (
	// resolveLimit outlasts the three seconds that ARP takes to give up.
	resolveLimit = 5 * time.Second

	// portAttempts is how many ports a connector tries when the choice is its own.
	portAttempts = 16
)

type connector struct {
	*endpoint
	anyPort bool     // the port is ours to choose
	terms   wv.Terms // with the read limits as agreed
	dial    *dial    // an iWARP request that has no answer yet
}

func (d *device) CreateConnector(local netip.AddrPort) (wv.Connector, error) {
	d.creating.RLock()
	defer d.creating.RUnlock()
	e, err := d.bindConnector(local)
	if err != nil {
		return nil, err
	}
	return &connector{endpoint: e, anyPort: local.Port() == 0}, nil
}

// bindConnector binds local. For port 0 it tries some dynamic ports, and then
// leaves the choice to the kernel.
func (d *device) bindConnector(local netip.AddrPort) (*endpoint, error) {
	if local.Port() == 0 {
		for port := range ports.Candidates(portAttempts, 0) {
			e, err := d.bindConnector(netip.AddrPortFrom(local.Addr(), port))
			if !errors.Is(err, nd.SharingViolation) {
				return e, err
			}
		}
	}
	id, err := d.bind(local)
	if err != nil {
		return nil, err
	}
	return d.newEndpoint(id, idle), nil
}

func (c *connector) Connect(ctx context.Context, pair wv.QueuePair, remote netip.AddrPort, terms wv.Terms) (wv.Terms, error) {
	for attempt := 1; ; attempt++ {
		answer, err := c.connect(ctx, pair.(*queuePair), remote, terms)
		err = c.device.blameRemoval(err)
		// Only now does an iWARP driver learn that TCP has the port.
		isTaken := errors.Is(err, nd.SharingViolation) || errors.Is(err, nd.AddressAlreadyExists)
		if !isTaken || !c.anyPort || attempt == portAttempts {
			return answer, err
		}
		other, err := c.device.bindConnector(netip.AddrPortFrom(c.local.Addr(), 0))
		if err != nil {
			return wv.Terms{}, err
		}
		_ = c.Close() // Nothing depends on the old port.
		c.endpoint = other
	}
}

func (c *connector) connect(ctx context.Context, q *queuePair, remote netip.AddrPort, terms wv.Terms) (wv.Terms, error) {
	if err := c.device.tuneID(c.id, terms.Tuning); err != nil {
		return wv.Terms{}, err
	}
	if err := c.resolve(ctx, remote); err != nil {
		return wv.Terms{}, err
	}
	qp, err := q.holdDeviceQP()
	if err != nil {
		return wv.Terms{}, err
	}
	defer qp.life.release()

	request, success, stage := c.request, verbs.CMConnectResponse, undecided
	if c.device.traits.iwarp {
		request, success, stage = c.requestOverTCP, verbs.CMEstablished, established
	}
	event, err := request(ctx, qp, terms)
	if err != nil {
		return wv.Terms{}, err
	}
	answer := c.device.termsIn(event)
	if event.Type != success {
		return wv.Terms{PrivateData: answer.PrivateData}, explainRefusal(event)
	}
	if t := c.device.traits; t.siw {
		answer.Inbound, answer.Outbound = answer.Outbound, answer.Inbound // It reports the peer's view.
	} else if t.iwarp {
		// Cards agree on the limits, but no two drivers report them alike.
		answer.Inbound, answer.Outbound = terms.Inbound, terms.Outbound
	}
	answer.Inbound, answer.Outbound = min(answer.Inbound, terms.Inbound), min(answer.Outbound, terms.Outbound)
	answer.Rate, answer.Tuning = terms.Rate, terms.Tuning
	c.terms = answer
	c.local, c.peer = c.id.Addresses()
	c.join(q, stage, answer)
	return answer, nil
}

// resolve finds the peer's device, and the path to it.
func (c *connector) resolve(ctx context.Context, remote netip.AddrPort) error {
	await := func(started error, success verbs.CMEventType) error {
		if started != nil {
			return explainResolution(started)
		}
		event, err := c.next(ctx)
		if err == nil && event.Type != success {
			return explainRefusal(event)
		}
		return err
	}
	if err := await(c.id.ResolveAddress(remote, resolveLimit), verbs.CMAddressResolved); err != nil {
		return err
	}
	return await(c.id.ResolveRoute(resolveLimit), verbs.CMRouteResolved)
}

// request asks for a connection on InfiniBand or RoCE, which leaves qp untouched.
func (c *connector) request(ctx context.Context, qp *deviceQP, terms wv.Terms) (verbs.CMEvent, error) {
	if err := c.id.Connect(qp.offer(terms)); err != nil {
		return verbs.CMEvent{}, c.device.cannot("send a connection request", err)
	}
	return c.next(ctx)
}

func (c *connector) Complete(context.Context) error {
	if c.device.traits.iwarp { // where the answer has established the connection
		c.pair.signalReady(wv.ReadySignalPauses[:])
		return nil
	}
	return c.device.blameRemoval(c.establish())
}

// establish confirms the answer on InfiniBand or RoCE.
func (c *connector) establish() error {
	qp, err := c.pair.holdDeviceQP()
	if err == nil {
		defer qp.life.release()
		err = qp.aim(c.id, c.terms)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.device.isGone():
		return c.device.errRemoved()
	case c.endEvent.ID != nil:
		return explainAbort(c.endEvent)
	case err != nil:
		return err
	case c.stage != undecided:
		return hardware.ErrEnded
	}
	if err := c.id.Establish(); err != nil {
		return fault.Wrap(err, nd.ConnectionAborted, "the peer has given up")
	}
	c.stage = established
	return nil
}

func (c *connector) Close() error {
	if c.dial != nil {
		c.abandon()
		return nil
	}
	return c.endpoint.Close()
}
