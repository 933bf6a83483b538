package endpoint

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/netdirect-go/netdirect/nd"
)

// resolve reads "host:port". An empty host is 0.0.0.0.
func resolve(ctx context.Context, op, address string) (netip.AddrPort, error) {
	host, digits, err := net.SplitHostPort(strings.Trim(address, " \t\r\n\"'"))
	if err != nil {
		return netip.AddrPort{}, newError(op, nd.InvalidAddress, "%q is not host:port or [ipv6]:port", address)
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return netip.AddrPort{}, newError(op, nd.InvalidAddress, "%q has no port from 0 to 65535", address)
	}
	ip, err := lookUp(ctx, host)
	if err != nil {
		status := nd.InvalidAddress
		if errors.Is(err, context.DeadlineExceeded) {
			status = nd.IOTimeout
		} else if errors.Is(err, context.Canceled) {
			status = nd.Canceled
		}
		return netip.AddrPort{}, &nd.Error{Op: op, Status: status, Err: err}
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(port)), nil
}

func lookUp(ctx context.Context, host string) (netip.Addr, error) {
	if host == "" {
		return netip.IPv4Unspecified(), nil
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip, nil
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.Addr{}, err
	}
	first4 := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() })
	return ips[max(first4, 0)], nil
}

// resolvePeer is resolve for a destination, where an unspecified host means this one.
func resolvePeer(ctx context.Context, address string) (netip.AddrPort, error) {
	remote, err := resolve(ctx, "Dial", address)
	switch remote.Addr() {
	case netip.IPv4Unspecified():
		remote = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), remote.Port())
	case netip.IPv6Unspecified():
		remote = netip.AddrPortFrom(netip.IPv6Loopback(), remote.Port())
	}
	return remote, err
}
