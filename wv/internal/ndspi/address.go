//go:build windows && !386

package ndspi

import (
	"net/netip"
	"runtime"
	"strconv"

	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// pinSockaddr returns the two arguments for a socket address.
func pinSockaddr(pins *runtime.Pinner, at netip.AddrPort) (sockaddr, length uintptr) {
	if ip := at.Addr(); ip.Zone() != "" {
		at = netip.AddrPortFrom(ip.WithZone(strconv.Itoa(netif.ZoneIndex(ip.Zone()))), at.Port())
	}
	bytes := ndabi.AppendSockaddr(nil, at)
	return pinSlice(pins, bytes), uintptr(len(bytes))
}

// bind calls the Bind of a connector or listener.
func (o *object) bind(method ndabi.Method, local netip.AddrPort) nd.Status {
	var pins runtime.Pinner
	defer pins.Unpin()
	sockaddr, length := pinSockaddr(&pins, local)
	return o.call(method, sockaddr, length)
}

// endpoint calls a method that gives a socket address.
func (o *object) endpoint(method ndabi.Method) (netip.AddrPort, nd.Status) {
	sockaddr, status := o.fill(method, ndabi.MaxSockaddrSize)
	if status.Failed() {
		return netip.AddrPort{}, status
	}
	at, isIP := ndabi.ParseSockaddr(sockaddr)
	if !isIP {
		return at, nd.InvalidAddress
	}
	return netip.AddrPortFrom(netif.Canonical(at.Addr()), at.Port()), status
}

// addressList calls the QueryAddressList of a provider.
func (o *object) addressList() ([]netip.Addr, nd.Status) {
	const firstSize = 512
	list, status := o.fill(ndabi.ProviderQueryAddressList, firstSize)
	if status.Failed() {
		return nil, status
	}
	addresses := ndabi.ParseAddressList(list)
	for i := range addresses {
		addresses[i] = netif.Canonical(addresses[i])
	}
	return addresses, status
}
