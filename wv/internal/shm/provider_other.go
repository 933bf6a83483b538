//go:build !linux

package shm

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

type provider struct{}

var errNotLinux = fault.New(nd.NotSupported, "it exists only on Linux; use the provider iwarp")

func (provider) Addresses() ([]netip.Addr, error) { return nil, nil }
func (provider) Claim(netip.Addr) error           { return errNotLinux }

func (provider) Open(netip.Addr, wv.Options, wv.DeviceOwner) (wv.Device, error) {
	return nil, errNotLinux
}
