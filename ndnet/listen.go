package ndnet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// Listen listens on "host:port", as the zero [ListenConfig] does.
func Listen(address string) (net.Listener, error) {
	return new(ListenConfig).Listen(context.Background(), "tcp", address)
}

// A ListenConfig holds options for listening. Its zero value is ready to use. The
// environment variables of package adapter apply too.
type ListenConfig struct {
	_ [0]func() // not comparable, so that it can gain any field

	// Provider is "ibv", "iwarp" or "shm". If it is empty, each local address gets
	// the one that [adapter.Open] chooses.
	Provider string
	// Options go to [adapter.Open]: a logger, a keep-alive and so on. Connections
	// share an adapter only if they were given the very same slice, so make it
	// once, and do not change its elements afterwards.
	Options []adapter.Option
	// Linger is how long Close waits for the peer's process to confirm what was
	// written; with nothing unconfirmed it does not wait. Zero means five seconds.
	// With [LingerInBackground], or any negative value, Close returns at once.
	Linger time.Duration
	// MaxPoolBytes caps the registered buffers that the connections of one adapter
	// share. Zero means no cap. At the cap, streams go on in smaller messages. The
	// 17 KiB that every connection needs are granted even beyond it.
	MaxPoolBytes int
}

// Listen listens on "host:port". It stands in for the method of
// [net.ListenConfig], so network is "tcp", "tcp4" or "tcp6", which only chooses
// the IP version, and ctx only bounds the look-up of a name.
//
// An empty or unspecified host means every address that this host has now, except
// link-local ones. Port 0 means a free port, which the listener's Addr tells.
func (lc *ListenConfig) Listen(ctx context.Context, network, address string) (net.Listener, error) {
	s, err := settings{lc.Provider, lc.Options, lc.Linger, lc.MaxPoolBytes}.checked()
	if err != nil {
		return nil, opError("listen", nil, nil, err)
	}
	e, err := resolve(ctx, network, address)
	if err != nil {
		return nil, opError("listen", nil, nil, err)
	}
	var doors []door
	shown := netip.IPv6Unspecified()
	if len(e.ips) > 0 {
		shown = e.ips[0]
		doors, err = s.openDoors(e.ips[:1], e.port)
	} else {
		if !e.v6 {
			shown = netip.IPv4Unspecified()
		}
		doors, err = s.openAllDoors(e)
	}
	if err != nil {
		return nil, opError("listen", nil, e.at(shown), err)
	}
	e.port = doors[0].port
	return newListener(s, e.at(shown), doors), nil
}

func (s settings) openAllDoors(e endpoint) ([]door, error) {
	ips, err := s.addresses()
	if err != nil {
		return nil, err
	}
	ips = slices.DeleteFunc(ips, func(ip netip.Addr) bool { return e.excludes(ip) || ip.IsLinkLocalUnicast() })
	if len(ips) == 0 {
		return nil, newError(nd.InvalidAddress, "no local %s address has a provider that fits; ndadapterinfo lists them", e.network)
	}
	// A port that is free on the first address may be taken on another.
	const attempts = 32
	for attempt := 1; ; attempt++ {
		doors, err := s.openDoors(ips, e.port)
		if e.port != 0 || nd.StatusOf(err) != nd.SharingViolation || attempt == attempts {
			return doors, err
		}
	}
}

func (s settings) addresses() ([]netip.Addr, error) {
	for _, provider := range adapter.Providers() {
		if provider.Name() == s.provider {
			return provider.QueryAddressList()
		}
	}
	return adapter.QueryAddressList(0) // opening the first of them reports a wrong name
}

// openDoors listens on one port of all the addresses. It passes over those that
// cannot be used at present, such as tentative ones, unless that leaves none.
func (s settings) openDoors(ips []netip.Addr, port uint16) (doors []door, err error) {
	for _, ip := range ips {
		var d door
		if d, err = openDoor(s, netip.AddrPortFrom(ip, port)); err == nil {
			doors, port = append(doors, d), d.port
		} else if nd.StatusOf(err) != nd.InvalidAddress {
			closeDoors(doors)
			return nil, err
		}
	}
	if len(doors) == 0 {
		return nil, err
	}
	return doors, nil
}

// A door is where the requests to one local address come in.
type door struct {
	hub      *hub
	listener *cm.Listener
	port     uint16
}

func openDoor(s settings, local netip.AddrPort) (d door, err error) {
	if d.hub, err = acquireHub(s, local.Addr()); err != nil {
		return door{}, err
	}
	if d.listener, err = d.hub.adapter.CreateListener(); err != nil {
		d.hub.release()
		return door{}, err
	}
	if err = d.listener.Bind(local); err == nil {
		err = d.listener.Listen(providerBacklog)
	}
	if err == nil {
		local, err = d.listener.GetLocalAddress()
	}
	if err != nil {
		closeDoors([]door{d})
		return door{}, err
	}
	d.port = local.Port()
	return d, nil
}

func closeDoors(doors []door) {
	for _, d := range doors {
		d.listener.Close()
		d.hub.release()
	}
}
