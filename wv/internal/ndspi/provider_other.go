//go:build !windows || 386

package ndspi

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

var errNotWindows = fault.New(nd.NotSupported, "it exists only on 64-bit Windows; on Linux, the provider ibv drives the cards")

func (provider) Addresses() ([]netip.Addr, error) { return nil, nil }
func (provider) List() ([]nd.AdapterEntry, error) { return nil, nil }
func (provider) Claim(netip.Addr) error           { return errNotWindows }

func (provider) Open(netip.Addr, wv.Options, wv.DeviceOwner) (wv.Device, error) {
	return nil, errNotWindows
}
