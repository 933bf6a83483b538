package ndnet

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"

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

// An endpoint is a resolved "host:port".
type endpoint struct {
	family
	ips  []netip.Addr // IPv4 first; none if the host is empty or unspecified
	port uint16
}

func resolve(ctx context.Context, network, address string) (endpoint, error) {
	f, ok := families[network]
	if !ok {
		return endpoint{}, &nd.Error{Status: nd.InvalidParameter, Detail: "want tcp, tcp4 or tcp6", Err: net.UnknownNetworkError(network)}
	}
	host, service, err := net.SplitHostPort(cmp.Or(address, ":"))
	if err != nil {
		return endpoint{}, unresolved(err)
	}
	port, err := net.DefaultResolver.LookupPort(ctx, network, service)
	if err != nil {
		return endpoint{}, unresolved(err)
	}
	e := endpoint{family: f, port: uint16(port)}
	if host == "" {
		return e, nil
	}
	found, err := f.lookUp(ctx, host)
	if err != nil {
		return endpoint{}, unresolved(err)
	}
	for _, ip := range found {
		if ip = ip.Unmap(); ip.WithZone("").IsUnspecified() && len(found) == 1 {
			return e, nil
		}
		if !f.excludes(ip) {
			e.ips = append(e.ips, ip)
		}
	}
	if len(e.ips) == 0 {
		return endpoint{}, newError(nd.InvalidAddress, "%q has no address of the network %s", host, network)
	}
	slices.SortStableFunc(e.ips, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return e, nil
}

// lookUp returns the addresses of a name or a literal, perhaps with some of the other IP version.
func (f family) lookUp(ctx context.Context, host string) (ips []netip.Addr, err error) {
	if !f.v6 {
		return net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	}
	found, err := net.DefaultResolver.LookupIPAddr(ctx, host) // which alone keeps zones
	for _, address := range found {
		ips = append(ips, addressOf(&net.TCPAddr{IP: address.IP, Zone: address.Zone}).Addr())
	}
	return ips, err
}

func unresolved(err error) error { return &nd.Error{Status: systemStatus(err), Err: err} }

// listenHost returns the address to listen on, which for a wildcard is unspecified.
func (e endpoint) listenHost() netip.Addr {
	switch {
	case len(e.ips) > 0:
		return e.ips[0]
	case e.v6:
		return netip.IPv6Unspecified()
	}
	return netip.IPv4Unspecified()
}

// destinations returns the addresses to dial from local, which may be zero. If local
// can reach none of them, they are all returned, so that the dial says why.
func (e endpoint) destinations(local netip.Addr) []netip.AddrPort {
	ips := e.ips
	if len(ips) == 0 {
		ips = slices.DeleteFunc([]netip.Addr{loopbackV4, netip.IPv6Loopback()}, e.excludes)
	}
	var all, reachable []netip.AddrPort
	for _, ip := range ips {
		remote := netip.AddrPortFrom(ip, e.port)
		if all = append(all, remote); ip.BitLen() == local.BitLen() {
			reachable = append(reachable, remote)
		}
	}
	if len(reachable) > 0 {
		return reachable
	}
	return all
}

// at returns the endpoint's port on ip, as package net shows it.
func (e endpoint) at(ip netip.Addr) net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, e.port))
}

// addressOf converts a *net.TCPAddr.
func addressOf(address net.Addr) netip.AddrPort {
	converted := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(converted.Addr().Unmap(), converted.Port())
}
