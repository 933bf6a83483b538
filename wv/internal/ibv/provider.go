// Package ibv is the provider for RDMA devices on Linux: InfiniBand, RoCE and
// iWARP, through libibverbs and librdmacm. Programs use package adapter instead.
//
// The libraries are loaded when the first adapter is opened, so a build needs
// no RDMA package. Calls go through cgo, or, with CGO_ENABLED=0 and the build
// tag ndpurego, through purego. Any other build can tell which addresses belong
// to a device, but cannot open one.
package ibv

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
)

// New returns the provider. It loads nothing and touches no device.
func New() wv.Provider { return provider{} }

type provider struct{}

func (provider) Name() string { return "ibv" }

func (provider) Addresses() ([]netip.Addr, error) {
	_, owned, err := survey(anyPort, sysfs.HostAddresses)
	return owned, err
}

func (provider) Claim(local netip.Addr) error {
	ports, owned, err := survey(anyPort, func() ([]sysfs.Address, error) { return sysfs.HostAddress(netif.Canonical(local)) })
	switch {
	case err != nil:
		return err
	case len(ports) == 0:
		return fault.New(nd.InvalidAddress, "this host has no RDMA device; %s", noDeviceRemedy)
	case len(owned) == 0:
		return fault.New(nd.InvalidAddress, "the address is not on the network interface of an RDMA device, such as %s", ports[0].Device)
	}
	return nil
}

func (provider) Open(local netip.Addr, options wv.Options, owner wv.DeviceOwner) (wv.Device, error) {
	return open(netif.Canonical(local), options, owner)
}

func anyPort(sysfs.Port) bool { return true }

// survey returns the wanted ports, and the candidates that they own. It
// fails rather than overlook a device, whose address would then go to software.
func survey(wantPort func(sysfs.Port) bool, listCandidates func() ([]sysfs.Address, error)) (ports []sysfs.Port, owned []netip.Addr, err error) {
	shortage := sysfs.System.Survey(func(tree sysfs.Tree) {
		ports = slices.DeleteFunc(tree.Ports(), func(p sysfs.Port) bool { return !wantPort(p) })
		if len(ports) > 0 {
			var candidates []sysfs.Address
			candidates, err = listCandidates()
			owned = sysfs.Owned(ports, candidates)
		}
	})
	if err = cmp.Or(shortage, err); err != nil {
		return nil, nil, fault.System(err, "cannot list the RDMA devices and their addresses")
	}
	return ports, owned, nil
}
