package sysfs

import (
	"bytes"
	"cmp"
	"net"
	"net/netip"
	"slices"
)

// An Address is an IP address of this host.
type Address struct {
	IP       netip.Addr       // a link-local one has the interface's name as its zone
	Hardware net.HardwareAddr // of its interface
}

// A Link is a network interface, up or down.
type Link struct {
	Name     string
	Hardware net.HardwareAddr
	IPs      []netip.Addr // a link-local one has the name as its zone
}

// HostLinks lists this host's interfaces, but for loopback, whose addresses the
// kernel ties to no RDMA device.
func HostLinks() ([]Link, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var links []Link
	for _, ifi := range interfaces {
		if ifi.Flags&net.FlagLoopback != 0 {
			continue
		}
		prefixes, err := ifi.Addrs()
		if err != nil {
			return nil, err
		}
		link := Link{Name: ifi.Name, Hardware: ifi.HardwareAddr}
		for _, p := range prefixes {
			if prefix, err := netip.ParsePrefix(p.String()); err == nil {
				ip := prefix.Addr()
				if ip.IsLinkLocalUnicast() {
					ip = ip.WithZone(ifi.Name) // which leaves IPv4 alone
				}
				link.IPs = append(link.IPs, ip)
			}
		}
		links = append(links, link)
	}
	return links, nil
}

// HostAddresses lists the addresses of HostLinks.
func HostAddresses() (addresses []Address, err error) {
	links, err := HostLinks()
	for _, link := range links {
		for _, ip := range link.IPs {
			addresses = append(addresses, Address{ip, link.Hardware})
		}
	}
	return addresses, err
}

// Owned returns those of the candidates that one of the ports owns. It reads no
// further once it has found them all.
func Owned(ports []Port, candidates []Address) []netip.Addr {
	missing := slices.Clone(candidates)
	for _, port := range slices.SortedFunc(slices.Values(ports), func(a, b Port) int { return cmp.Compare(a.Transport, b.Transport) }) {
		for gid := range port.GIDs {
			missing = slices.DeleteFunc(missing, func(a Address) bool { return port.Transport.matches(gid, a) })
			if len(missing) == 0 {
				break
			}
		}
	}
	var owned []netip.Addr
	for _, candidate := range candidates {
		if !slices.ContainsFunc(missing, func(a Address) bool { return a.IP == candidate.IP }) {
			owned = append(owned, candidate.IP)
		}
	}
	return owned
}

// matches goes by GID, as the kernel's connection manager does. Interface names
// would mislead: sysfs shows those of other network namespaces too.
func (t Transport) matches(gid [16]byte, address Address) bool {
	const ethernetLength, ipoibLength, guidLength = 6, 20, 8
	switch t {
	case RoCE:
		return gid == address.IP.As16()
	case IWARP:
		return bytes.Equal(address.Hardware, gid[:ethernetLength])
	default:
		return len(address.Hardware) == ipoibLength && bytes.HasSuffix(address.Hardware, gid[len(gid)-guidLength:])
	}
}
