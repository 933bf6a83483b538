package cli

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/netdirect-go/netdirect/nd"
)

// ParseAddress reads ip, ip:port, [ipv6]:port, host or host:port. Of a host's
// addresses it prefers IPv4, which is all that Microsoft's samples speak.
func ParseAddress(ctx context.Context, text string, defaultPort uint16) (netip.AddrPort, error) {
	text = trim(text)
	host, port := strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), defaultPort
	if h, p, err := net.SplitHostPort(text); err == nil {
		n, err := strconv.ParseUint(p, 10, 16)
		if err != nil {
			return netip.AddrPort{}, Errorf(nd.InvalidAddress, "%q has no port from 0 to 65535", text)
		}
		host, port = h, uint16(n)
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return netip.AddrPortFrom(ip.Unmap(), port), nil
	}
	if strings.Trim(host, "0123456789.") == "" || strings.Contains(host, ":") {
		return netip.AddrPort{}, Errorf(nd.InvalidAddress, "%q is neither an IP address nor a host name", text)
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.AddrPort{}, Errorf(nd.InvalidAddress, "%v", err)
	}
	first4 := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() })
	return netip.AddrPortFrom(ips[max(first4, 0)].Unmap(), port), nil
}
