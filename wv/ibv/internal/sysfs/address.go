package sysfs

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
)

// An Interface is a network interface with its IP addresses.
type Interface struct {
	Hardware  net.HardwareAddr
	Addresses []netip.Addr // a link-local one has the interface's name as its zone
}

// Interfaces lists this host's interfaces, but for loopback, whose addresses
// the kernel ties to no RDMA device.
func Interfaces() ([]Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var interfaces []Interface
	for _, link := range links {
		if link.Flags&net.FlagLoopback != 0 {
			continue
		}
		prefixes, err := link.Addrs()
		if err != nil {
			return nil, err
		}
		interfaces = append(interfaces, Interface{link.HardwareAddr, addressesIn(prefixes, link.Name)})
	}
	return interfaces, nil
}

func addressesIn(prefixes []net.Addr, zone string) []netip.Addr {
	var addresses []netip.Addr
	for _, p := range prefixes {
		prefix, err := netip.ParsePrefix(p.String())
		if err != nil {
			continue
		}
		address := prefix.Addr()
		if address.Is6() && address.IsLinkLocalUnicast() {
			address = address.WithZone(zone)
		}
		addresses = append(addresses, address)
	}
	return addresses
}

// Addresses lists the addresses of the interfaces that one of the ports owns.
func Addresses(ports []Port, interfaces []Interface) []netip.Addr {
	var owned []netip.Addr
	for _, link := range interfaces {
		for _, address := range link.Addresses {
			if slices.ContainsFunc(ports, func(p Port) bool { return p.owns(link.Hardware, address) }) {
				owned = append(owned, address)
			}
		}
	}
	return owned
}

// owns matches by GID, as the kernel's connection manager does. Interface names
// would mislead: sysfs shows those of other network namespaces too.
func (p Port) owns(hardware net.HardwareAddr, address netip.Addr) bool {
	const ethernetLength, ipoibLength, guidLength = 6, 20, 8
	return slices.ContainsFunc(p.GIDs, func(entry netip.Addr) bool {
		gid := entry.As16()
		switch p.Transport {
		case RoCE:
			return gid == address.As16()
		case IWARP:
			return bytes.Equal(hardware, gid[:ethernetLength])
		default:
			return len(hardware) == ipoibLength && bytes.HasSuffix(hardware, gid[len(gid)-guidLength:])
		}
	})
}
