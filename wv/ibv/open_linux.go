package ibv

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

func open(netip.Addr, wv.Options, wv.DeviceOwner) (wv.Device, error) {
	return nil, fault.New(nd.DeviceNotReady, "this program cannot call libibverbs; build it with CGO_ENABLED=1, or with -tags ndpurego")
}
