package connect

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Bind chooses the local address.
func (c *Connector) Bind(local netip.AddrPort) error {
	c.starting.Lock()
	defer c.starting.Unlock()
	if err := c.expect(nd.AddressAlreadyAssociated, unused); err != nil {
		return err
	}
	if c.bound.IsValid() {
		return fault.New(nd.AddressAlreadyAssociated, "the connector is bound to %v already", c.bound)
	}
	address := netif.Canonical(local.Addr())
	err := checkOwn(c.adapter, address)
	if address.IsUnspecified() {
		address, err = sourceOfFamily(c.adapter, address.Is4())
	}
	if err != nil {
		return err
	}
	port := local.Port()
	if c.adapter.Ports.Has(port) {
		port = 0 // Windows lets a listener share its port with connectors; Linux does not.
	}
	local = netip.AddrPortFrom(address, port)
	active, err := c.adapter.Device.CreateConnector(local)
	if err != nil {
		return fault.About(local.String(), err)
	}
	c.update(func() { c.bound, c.active = local, active })
	return nil
}

// LocalAddress returns this end's address, once there is a peer or the connector is bound.
func (c *Connector) LocalAddress() (netip.AddrPort, error) {
	c.starting.Lock()
	defer c.starting.Unlock()
	local, _, err := c.Addresses()
	if nd.StatusOf(err) != nd.ConnectionInvalid || !c.bound.IsValid() {
		return local, err
	}
	if c.bound.Port() == 0 && c.expect(nd.ConnectionActive, unused) == nil {
		if err := c.takePort(); err != nil {
			return netip.AddrPort{}, err
		}
	}
	return c.bound, nil
}

// takePort gives a connector that is bound to port 0 a port of its own. Bind leaves that to
// Connect, where connections to different peers can share one. The lock starting is held.
func (c *Connector) takePort() error {
	local, err := onFreePort(c.bound.Addr(), func(candidate netip.AddrPort) error {
		active, err := c.adapter.Device.CreateConnector(candidate)
		if err != nil {
			return err
		}
		c.update(func() { active, c.active = c.active, active })
		if active != nil {
			_ = active.Close() // It was never used.
		}
		return nil
	})
	if err == nil {
		c.update(func() { c.bound = local })
	}
	return err
}

// Connect starts to ask remote for a connection.
func (c *Connector) Connect(pair *queue.Pair, remote netip.AddrPort, terms wv.Terms, ov *nd.Overlapped) error {
	return c.start("Connect", ov, func() (err error) {
		if err = c.expect(nd.ConnectionActive, unused); err != nil {
			return err
		}
		remote = netip.AddrPortFrom(netif.Canonical(remote.Addr()), remote.Port())
		local, err := c.source(remote)
		if err = cmp.Or(err, netif.CheckZone(remote.Addr())); err != nil {
			return err
		}
		if terms, err = c.checkTerms(pair, terms, "MaxCallerData", c.adapter.Info.MaxCallerData); err != nil {
			return err
		}
		devicePair, err := c.claim(pair)
		if err != nil {
			return err
		}
		c.update(func() { c.state, c.peerData = connecting, nil })
		pair.SetConnection(netip.AddrPort{}, remote, 0)
		c.adapter.Log.Debug("connecting", "peer", remote, "rate", terms.Rate)
		c.goTask("Connect", ov, func(ctx context.Context) error {
			err := c.attempt(ctx, func(ctx context.Context) error { return c.connect(ctx, pair, devicePair, local, remote, terms) })
			if err != nil {
				c.logFailure(remote, err)
				pair.SetConnection(netip.AddrPort{}, netip.AddrPort{}, 0)
				pair.Unclaim()
				c.update(func() { c.state = unused })
				return fault.About(fmt.Sprintf("%v on provider %s", remote, c.adapter.Provider), err)
			}
			return nil
		})
		return nil
	})
}

func (c *Connector) connect(ctx context.Context, pair *queue.Pair, devicePair wv.QueuePair, local, remote netip.AddrPort, terms wv.Terms) (err error) {
	var active wv.Connector
	c.update(func() { active, c.active = c.active, nil })
	if active == nil {
		if active, err = c.adapter.Device.CreateConnector(local); err != nil {
			return err
		}
	}
	answer, err := active.Connect(ctx, devicePair, remote, terms)
	if err != nil {
		_ = active.Close() // The failure to connect is the one to report.
		if nd.StatusOf(err) == nd.ConnectionRefused {
			c.update(func() { c.recordData(answer.PrivateData) })
		}
		return err
	}
	c.update(func() {
		c.state, c.active, c.pair = answered, active, pair
		c.recordPeer(active, answer, terms.Inbound, terms.Outbound)
	})
	return nil
}

// source returns the local address for a connection to remote.
func (c *Connector) source(remote netip.AddrPort) (netip.AddrPort, error) {
	to := remote.Addr()
	switch {
	case !to.IsValid():
		return netip.AddrPort{}, fault.New(nd.InvalidAddress, "the destination is the zero netip.AddrPort")
	case to.IsUnspecified():
		return netip.AddrPort{}, fault.New(nd.BadNetworkName, "%v is not the address of a host; for this one, use 127.0.0.1 or ::1", to)
	case to.IsMulticast():
		return netip.AddrPort{}, fault.New(nd.BadNetworkName, "%v is not the address of a host", to)
	case remote.Port() == 0:
		return netip.AddrPort{}, fault.New(nd.InvalidAddress, "the destination %v has no port", remote)
	case c.bound.IsValid() && c.bound.Addr().Is4() != to.Is4():
		return netip.AddrPort{}, fault.New(nd.InvalidAddress,
			"the connector is bound to %v, which cannot reach %v in the other address family", c.bound, remote)
	case c.bound.IsValid():
		return c.bound, nil
	}
	address, err := sourceOfFamily(c.adapter, to.Is4())
	return netip.AddrPortFrom(address, 0), err
}

// Complete starts to establish an answered connection.
func (c *Connector) Complete(ov *nd.Overlapped) error {
	return c.start("CompleteConnect", ov, func() error {
		if err := c.expect(nd.ConnectionInvalid, answered); err != nil {
			return err
		}
		c.establish("CompleteConnect", ov, c.active.Complete)
		return nil
	})
}
