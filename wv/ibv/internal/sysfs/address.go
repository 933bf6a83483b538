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

// HostAddresses lists this host's addresses, but for loopback's, which the
// kernel ties to no RDMA device.
func HostAddresses() ([]Address, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var addresses []Address
	for _, link := range links {
		if link.Flags&net.FlagLoopback != 0 {
			continue
		}
		prefixes, err := link.Addrs()
		if err != nil {
			return nil, err
		}
		for _, p := range prefixes {
			if prefix, err := netip.ParsePrefix(p.String()); err == nil {
				ip := prefix.Addr()
				if ip.IsLinkLocalUnicast() {
					ip = ip.WithZone(link.Name) // which leaves IPv4 alone
				}
				addresses = append(addresses, Address{ip, link.HardwareAddr})
			}
		}
	}
	return addresses, nil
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
