//go:build !linux

package ibv

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const noDeviceRemedy = "the ibv provider needs Linux; use the iwarp provider here"

func open(netip.Addr, wv.Options, wv.DeviceOwner) (wv.Device, error) {
	return nil, fault.New(nd.NotSupported, noDeviceRemedy)
}
