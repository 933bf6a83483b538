package netif

import (
	"net"
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// Canonical returns the one spelling of address that the SDK compares and reports.
// IPv4 is not mapped, and only a link-local address has a zone: the name of its
// interface. A zone that names no interface stays as it is.
func Canonical(address netip.Addr) netip.Addr {
	address = address.Unmap()
	if !needsZone(address) || address.Zone() == "" {
		return address.WithZone("")
	}
	if ifi, found, _ := byZone(address.Zone()); found {
		return ifi.zoned(address)
	}
	return address
}

func needsZone(address netip.Addr) bool { return address.Is6() && address.IsLinkLocalUnicast() }

// CheckZone returns an error if remote, which is canonical, has a zone that names no interface.
func CheckZone(remote netip.Addr) error {
	if remote.Zone() == "" {
		return nil
	}
	if _, found, err := byZone(remote.Zone()); err != nil {
		return listFailure(err)
	} else if !found {
		return fault.New(nd.InvalidAddress, "the zone %q is neither the name nor the index of a network interface", remote.Zone())
	}
	return nil
}

// ZoneIndex returns the index of the interface that zone names, or 0.
func ZoneIndex(zone string) int {
	if zone == "" {
		return 0
	}
	ifi, _, _ := byZone(zone)
	return ifi.Index
}

// ZoneName returns the name of the interface with the index, or "".
func ZoneName(index int) string {
	ifi, _, _ := byIndex(index)
	return ifi.Name
}

// Source returns the local address that the routing table picks to reach
// remote. It sends nothing.
func Source(remote netip.Addr) (netip.Addr, error) {
	if needsZone(remote) && remote.Zone() == "" {
		return netip.Addr{}, fault.New(nd.InvalidAddress, "%v is link-local, and needs an interface as its zone, as in %[1]v%%eth0", remote)
	}
	if err := CheckZone(remote); err != nil {
		return netip.Addr{}, err
	}
	const anyPort = 9
	local, err := datagramSource(netip.AddrPortFrom(remote, anyPort))
	if err != nil {
		return netip.Addr{}, fault.System(err, "no route to "+remote.String())
	}
	return local, nil
}

// AddrPort converts a TCP or UDP address to the canonical form.
func AddrPort(address net.Addr) netip.AddrPort {
	ip, ok := address.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(Canonical(ip.AddrPort().Addr()), ip.AddrPort().Port())
}
