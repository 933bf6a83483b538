package sysfs

import (
	"bytes"
	"cmp"
	"net"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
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
	interfaces, err := netif.All()
	var links []Link
	for _, ifi := range interfaces {
		if !ifi.Loopback {
			links = append(links, Link{ifi.Name, ifi.Hardware, ifi.Addresses})
		}
	}
	return links, err
}

// HostAddress returns ip as HostAddresses would, or nothing if that lacks it.
func HostAddress(ip netip.Addr) ([]Address, error) {
	ifi, err := netif.Find(ip)
	switch {
	case nd.StatusOf(err) == nd.InvalidAddress, ifi.Loopback:
		return nil, nil
	case err != nil:
		return nil, err
	}
	hardware, err := ifi.Hardware()
	return []Address{{ip, hardware}}, err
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
	missing, found := slices.Clone(candidates), map[netip.Addr]bool{}
	for _, port := range slices.SortedFunc(slices.Values(ports), func(a, b Port) int { return cmp.Compare(a.Transport, b.Transport) }) {
		for gid := range port.GIDs {
			missing = slices.DeleteFunc(missing, func(a Address) bool {
				matches := port.Transport.matches(gid, a)
				if matches {
					found[a.IP] = true
				}
				return matches
			})
			if len(missing) == 0 {
				break
			}
		}
	}
	var owned []netip.Addr
	for _, candidate := range candidates {
		if found[candidate.IP] {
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
