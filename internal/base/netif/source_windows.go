package netif

import (
	"net/netip"
	"os"

	"golang.org/x/sys/windows"
)

// datagramSource connects a UDP socket to remote, and returns the address that it got.
// Package net cannot make that socket under Wine, which lacks SIO_UDP_NETRESET.
func datagramSource(remote netip.AddrPort) (netip.Addr, error) {
	family, to := sockaddr(remote)
	socket, err := windows.WSASocket(family, windows.SOCK_DGRAM, windows.IPPROTO_UDP, nil, 0, windows.WSA_FLAG_NO_HANDLE_INHERIT)
	if err != nil {
		return netip.Addr{}, os.NewSyscallError("socket", err)
	}
	defer func() { _ = windows.Closesocket(socket) }()
	if err := windows.Connect(socket, to); err != nil {
		return netip.Addr{}, os.NewSyscallError("connect", err)
	}
	from, err := windows.Getsockname(socket)
	switch from := from.(type) {
	case *windows.SockaddrInet4:
		return netip.AddrFrom4(from.Addr), nil
	case *windows.SockaddrInet6:
		local := netip.AddrFrom16(from.Addr).Unmap()
		if needsZone(local) {
			local = local.WithZone(ZoneName(int(from.ZoneId)))
		}
		return local, nil
	}
	return netip.Addr{}, os.NewSyscallError("getsockname", err)
}

func sockaddr(address netip.AddrPort) (family int32, _ windows.Sockaddr) {
	ip, port := address.Addr(), int(address.Port())
	if ip.Is4() {
		return windows.AF_INET, &windows.SockaddrInet4{Port: port, Addr: ip.As4()}
	}
	return windows.AF_INET6, &windows.SockaddrInet6{Port: port, Addr: ip.As16(), ZoneId: uint32(ZoneIndex(ip.Zone()))}
}
