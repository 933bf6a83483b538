package listen

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

var loopbackV4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// A family says which IP versions a network allows.
type family struct {
	tcpNetwork string
	v4, v6     bool
}

var families = map[string]family{"tcp": {"tcp", true, true}, "tcp4": {"tcp4", true, false}, "tcp6": {"tcp6", false, true}}

func (f family) excludes(ip netip.Addr) bool { return ip.Is4() && !f.v4 || ip.Is6() && !f.v6 }

// A Target is a resolved "host:port".
type Target struct {
	family
	ips      []netip.Addr // IPv4 first; none for a wildcard
	wildcard netip.Addr   // as it was written; zero for an empty host
	port     uint16
}

// Resolve reads "host:port" as package net does, for the network "tcp", "tcp4" or "tcp6".
// An empty or unspecified host is a wildcard.
func Resolve(ctx context.Context, network, address string) (Target, error) {
	f, ok := families[network]
	if !ok {
		return Target{}, fault.Wrap(net.UnknownNetworkError(network), nd.InvalidParameter, "want tcp, tcp4 or tcp6")
	}
	host, service, err := net.SplitHostPort(cmp.Or(address, ":"))
	if err != nil {
		return Target{}, unresolved(err, "want host:port or [ipv6]:port")
	}
	port, err := net.DefaultResolver.LookupPort(ctx, network, service)
	if err != nil {
		return Target{}, unresolved(err, "want a port from 0 to 65535")
	}
	t := Target{family: f, port: uint16(port)}
	if host == "" {
		return t, nil
	}
	found, err := f.lookUp(ctx, host)
	if err != nil {
		return Target{}, unresolved(err, "")
	}
	for _, ip := range found {
		if ip = ip.Unmap(); ip.WithZone("").IsUnspecified() && len(found) == 1 {
			t.wildcard = ip.WithZone("")
			return t, nil
		}
		if !f.excludes(ip) {
			t.ips = append(t.ips, ip)
		}
	}
	if len(t.ips) == 0 {
		return Target{}, fault.New(nd.InvalidAddress, "%q has no address of the network %s", host, network)
	}
	slices.SortStableFunc(t.ips, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return t, nil
}

// lookUp returns the addresses of a name or a literal, perhaps with some of the other IP version.
func (f family) lookUp(ctx context.Context, host string) (ips []netip.Addr, err error) {
	if !f.v6 {
		return net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	}
	found, err := net.DefaultResolver.LookupIPAddr(ctx, host) // which alone keeps zones
	for _, address := range found {
		ips = append(ips, AddressOf(&net.TCPAddr{IP: address.IP, Zone: address.Zone}).Addr())
	}
	return ips, err
}

func unresolved(err error, remedy string) error {
	return &nd.Error{Status: SystemStatus(err), Detail: remedy, Err: err}
}

// SystemStatus returns the status for an error of package net or of a context.
func SystemStatus(err error) nd.Status {
	var timeout net.Error
	switch status := fault.SystemStatus(err); {
	case status != nd.Unsuccessful:
		return status
	case errors.As(err, &timeout) && timeout.Timeout():
		return nd.IOTimeout
	case errors.Is(err, context.Canceled):
		return nd.Canceled
	}
	return nd.InvalidAddress
}

// Local returns the address to listen on, which for a wildcard is unspecified.
func (t Target) Local() netip.AddrPort {
	host := netip.IPv4Unspecified()
	if len(t.ips) > 0 {
		host = t.ips[0]
	} else if t.v6 {
		host = netip.IPv6Unspecified()
	}
	return netip.AddrPortFrom(host, t.port)
}

// writtenHost is Local's host for a listener that has only one IP version.
func (t Target) writtenHost() netip.Addr {
	if len(t.ips) > 0 {
		return t.ips[0]
	}
	return cmp.Or(t.wildcard, netip.IPv4Unspecified())
}

// Destinations returns the addresses to dial from local, which may be zero. If local
// can reach none of them, they are all returned, so that the dial says why.
func (t Target) Destinations(local netip.Addr) []netip.AddrPort {
	ips := t.ips
	if len(ips) == 0 {
		ips = slices.DeleteFunc([]netip.Addr{loopbackV4, netip.IPv6Loopback()}, t.excludes)
	}
	var all, reachable []netip.AddrPort
	for _, ip := range ips {
		remote := netip.AddrPortFrom(ip, t.port)
		if all = append(all, remote); ip.BitLen() == local.BitLen() {
			reachable = append(reachable, remote)
		}
	}
	if len(reachable) > 0 {
		return reachable
	}
	return all
}

// AddressOf converts a *net.TCPAddr.
func AddressOf(address net.Addr) netip.AddrPort {
	converted := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(converted.Addr().Unmap(), converted.Port())
}
