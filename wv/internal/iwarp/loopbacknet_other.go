//go:build !linux

package iwarp

import (
	"net"
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

func (d *device) listen(address netip.AddrPort) (net.Listener, error) {
	if address.Addr().IsUnspecified() {
		return nil, fault.New(nd.NotSupported, "only Linux can listen on all of 127.0.0.0/8 and nothing else")
	}
	return d.listenTCP(address, nil)
}
