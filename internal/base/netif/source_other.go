//go:build !windows

package netif

import (
	"net"
	"net/netip"
)

// datagramSource connects a UDP socket to remote, and returns the address that it got.
func datagramSource(remote netip.AddrPort) (netip.Addr, error) {
	socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(ForNet(remote)))
	if err != nil {
		return netip.Addr{}, err
	}
	defer socket.Close()
	return AddrPort(socket.LocalAddr()).Addr(), nil
}
