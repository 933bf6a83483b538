// Package netif knows the IP addresses of this host, and takes sockets over from package net.
package netif

import (
	"net"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// An Interface is a network interface that is up.
type Interface struct {
	Index     int
	Name      string
	Loopback  bool
	Addresses []netip.Addr // a link-local IPv6 address has the interface as its zone
}

// Interfaces lists the interfaces that are up.
func Interfaces() ([]Interface, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, listFailure(err)
	}
	var up []Interface
	for _, ifi := range all {
		if ifi.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, err := ifi.Addrs()
		if err != nil {
			return nil, listFailure(err)
		}
		found := Interface{Index: ifi.Index, Name: ifi.Name, Loopback: ifi.Flags&net.FlagLoopback != 0}
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				found.Addresses = append(found.Addresses, withZone(prefix.Addr().Unmap(), ifi.Name))
			}
		}
		up = append(up, found)
	}
	return up, nil
}

func listFailure(err error) error {
	return fault.System(err, "cannot list the network interfaces")
}

func withZone(address netip.Addr, zone string) netip.Addr {
	if address.IsLinkLocalUnicast() {
		return address.WithZone(zone)
	}
	return address
}

// Addresses lists the addresses of all interfaces that are up.
func Addresses() ([]netip.Addr, error) {
	interfaces, err := Interfaces()
	var all []netip.Addr
	for _, ifi := range interfaces {
		all = append(all, ifi.Addresses...)
	}
	return all, err
}

// InterfaceOf returns the interface that has address, which its Addresses
// include. All of 127.0.0.0/8 belongs to the loopback interface.
func InterfaceOf(address netip.Addr) (Interface, error) {
	interfaces, err := Interfaces()
	if err != nil {
		return Interface{}, err
	}
	for _, ifi := range interfaces {
		if slices.Contains(ifi.Addresses, address) {
			return ifi, nil
		}
		if ifi.Loopback && address.Is4() && address.IsLoopback() {
			ifi.Addresses = append(ifi.Addresses, address)
			return ifi, nil
		}
	}
	return Interface{}, fault.New(nd.InvalidAddress, "no network interface that is up has the address")
}

// Source returns the local address that the routing table picks to reach
// remote. It sends nothing.
func Source(remote netip.Addr) (netip.Addr, error) {
	const anyPort = 9
	socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(remote, anyPort)))
	if err != nil {
		return netip.Addr{}, fault.System(err, "no route to "+remote.String())
	}
	defer socket.Close()
	return AddrPort(socket.LocalAddr()).Addr(), nil
}

// AddrPort converts a TCP or UDP address.
func AddrPort(address net.Addr) netip.AddrPort {
	ip, ok := address.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip.AddrPort().Addr().Unmap(), ip.AddrPort().Port())
}
