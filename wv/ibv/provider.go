// Package ibv is the provider for RDMA devices on Linux: InfiniBand, RoCE and
// iWARP, through libibverbs and librdmacm. Programs use package adapter instead.
//
// The libraries are loaded when the first adapter is opened, so a build needs
// no RDMA package. Calls go through cgo, or, with CGO_ENABLED=0 and the build
// tag ndpurego, through purego. Any other build can tell which addresses belong
// to a device, but cannot open one.
package ibv

import (
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/fault"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/ibv/internal/sysfs"
)

// New returns the provider. It loads nothing and touches no device.
func New() wv.Provider { return provider{} }

type provider struct{ sealed.Impl }

func (provider) Name() string { return "ibv" }

func (provider) Addresses() ([]netip.Addr, error) {
	return addressesOf(sysfs.System.Ports())
}

func (provider) Claim(local netip.Addr) error {
	ports := sysfs.System.Ports()
	if len(ports) == 0 {
		return fault.New(nd.InvalidAddress, "this host has no RDMA device; %s", noDeviceRemedy)
	}
	candidates, err := hostAddresses()
	if err != nil {
		return err
	}
	candidates = slices.DeleteFunc(candidates, func(a sysfs.Address) bool { return a.IP != local.Unmap() })
	if len(sysfs.Owned(ports, candidates)) == 0 {
		return fault.New(nd.InvalidAddress, "the address is not on the network interface of an RDMA device, such as %s", ports[0].Device)
	}
	return nil
}

func (provider) Open(local netip.Addr, options wv.Options, owner wv.DeviceOwner) (wv.Device, error) {
	return open(local.Unmap(), options, owner)
}

func addressesOf(ports []sysfs.Port) ([]netip.Addr, error) {
	if len(ports) == 0 {
		return nil, nil
	}
	candidates, err := hostAddresses()
	return sysfs.Owned(ports, candidates), err
}

func hostAddresses() ([]sysfs.Address, error) {
	addresses, err := sysfs.HostAddresses()
	if err != nil {
		return nil, fault.System(err, "cannot list the network interfaces")
	}
	return addresses, nil
}
