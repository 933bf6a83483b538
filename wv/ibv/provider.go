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
	if err := claim(sysfs.System.Glance(), local); err == nil || local.IsLoopback() {
		return err
	}
	return claim(sysfs.System.Ports(), local)
}

func claim(ports []sysfs.Port, local netip.Addr) error {
	if len(ports) == 0 {
		return fault.New(nd.InvalidAddress, "this host has no RDMA device; %s", noDeviceRemedy)
	}
	owned, err := addressesOf(ports)
	switch {
	case err != nil:
		return err
	case slices.Contains(owned, local.Unmap()):
		return nil
	case len(owned) == 0:
		return fault.New(nd.InvalidAddress, "no RDMA device has an IP address; give one to the network interface of %s", ports[0].Device)
	}
	return fault.New(nd.InvalidAddress, "no RDMA device owns %v; the devices have %v", local, owned)
}

func (provider) Open(local netip.Addr, options wv.Options, owner wv.DeviceOwner) (wv.Device, error) {
	return open(local.Unmap(), options, owner)
}

func addressesOf(ports []sysfs.Port) ([]netip.Addr, error) {
	if len(ports) == 0 {
		return nil, nil
	}
	interfaces, err := sysfs.Interfaces()
	if err != nil {
		return nil, fault.Wrap(err, nd.Unsuccessful, "cannot list the network interfaces")
	}
	return sysfs.Addresses(ports, interfaces), nil
}
