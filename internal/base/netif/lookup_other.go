//go:build !linux

package netif

import (
	"net"
	"net/netip"
)

func listings([]assignment) ([]Listing, error) { return netListings() }

func assignments(index int) (assigned []assignment, err error) {
	interfaces, err := net.Interfaces()
	for _, ifi := range interfaces {
		if index != anyInterface && ifi.Index != index {
			continue
		}
		prefixes, err := ifi.Addrs()
		if err != nil {
			return nil, err
		}
		for _, p := range prefixes {
			if prefix, err := netip.ParsePrefix(p.String()); err == nil {
				assigned = append(assigned, assignment{ifi.Index, prefix.Addr().Unmap()})
			}
		}
	}
	return assigned, err
}

func localRoute(netip.Addr) (index int, isLocal bool) { return 0, false }

func loopback() (Interface, bool, error) {
	return first(func(i Interface) bool { return i.Loopback })
}

func byIndex(index int) (Interface, bool, error) {
	return first(func(i Interface) bool { return i.Index == index })
}

func byName(name string) (Interface, bool, error) {
	return first(func(i Interface) bool { return i.Name == name })
}

func first(matches func(Interface) bool) (_ Interface, found bool, err error) {
	all, err := netListings()
	for _, l := range all {
		if matches(l.Interface) {
			return l.Interface, true, nil
		}
	}
	return Interface{}, false, err
}

// Hardware returns the interface's link-layer address.
func (i Interface) Hardware() (net.HardwareAddr, error) {
	ifi, err := net.InterfaceByIndex(i.Index)
	if err != nil {
		return nil, listFailure(err)
	}
	return ifi.HardwareAddr, nil
}

// ForNet returns address as package net needs it.
func ForNet(address netip.AddrPort) netip.AddrPort { return address }
