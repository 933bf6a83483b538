package ndnet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/nd"
)

// A family says which IP versions a network allows.
type family struct {
	network string // as the resolver calls it
	v4, v6  bool
}

var families = map[string]family{"tcp": {"ip", true, true}, "tcp4": {"ip4", true, false}, "tcp6": {"ip6", false, true}}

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
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return endpoint{}, unresolved(err)
	}
	port, err := net.DefaultResolver.LookupPort(ctx, network, service)
	if err != nil {
		return endpoint{}, unresolved(err)
	}
	e := endpoint{family: f, port: uint16(port)}
	ip, err := netip.ParseAddr(host)
	switch ip = ip.Unmap(); {
	case host == "", ip.IsUnspecified():
	case err != nil:
		if e.ips, err = lookUp(ctx, f, host); err != nil {
			return endpoint{}, unresolved(err)
		}
	case f.excludes(ip):
		return endpoint{}, newError(nd.InvalidAddress, "%v is not an address of the network %s", ip, network)
	default:
		e.ips = []netip.Addr{ip}
	}
	return e, nil
}

func lookUp(ctx context.Context, f family, host string) ([]netip.Addr, error) {
	ips, err := net.DefaultResolver.LookupNetIP(ctx, f.network, host)
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return ips, err
}

func unresolved(err error) error {
	status := nd.InvalidAddress
	if timeout := net.Error(nil); errors.As(err, &timeout) && timeout.Timeout() {
		status = nd.IOTimeout
	} else if errors.Is(err, context.Canceled) {
		status = nd.Canceled
	}
	return &nd.Error{Status: status, Err: err}
}

// at returns the endpoint's port on ip, as package net shows it.
func (e endpoint) at(ip netip.Addr) net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, e.port))
}
