package connect

import (
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

// ownAddresses returns the adapter's addresses that a Bind to local means.
func ownAddresses(adapter *device.Adapter, local netip.Addr) ([]netip.Addr, error) {
	local = netif.Canonical(local)
	switch {
	case !local.IsValid():
		return nil, fault.New(nd.InvalidAddress, "the address is the zero netip.AddrPort")
	case local == adapter.Local:
		return []netip.Addr{local}, nil
	case local.IsUnspecified():
		return allOfFamily(adapter, local.Is4())
	}
	all, err := adapter.Device.Addresses()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(all, local) {
		return nil, fault.New(nd.InvalidAddress, "%v is not an address of this adapter, which has %v", local, all)
	}
	return []netip.Addr{local}, nil
}

// familyAddresses returns at least the best of the adapter's addresses of a family.
func familyAddresses(adapter *device.Adapter, is4 bool) ([]netip.Addr, error) {
	if adapter.Local.Is4() == is4 {
		return []netip.Addr{adapter.Local}, nil
	}
	return allOfFamily(adapter, is4)
}

// allOfFamily puts the address that the adapter was opened with first. It leaves
// out other link-local ones, which reach only some peers.
func allOfFamily(adapter *device.Adapter, is4 bool) ([]netip.Addr, error) {
	all, err := adapter.Device.Addresses()
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(all), func(a netip.Addr) bool { return a == adapter.Local || a.IsLinkLocalUnicast() })
	family := slices.DeleteFunc(append([]netip.Addr{adapter.Local}, others...), func(a netip.Addr) bool { return a.Is4() != is4 })
	if len(family) == 0 {
		return nil, fault.New(nd.InvalidAddress, "the adapter has no address of that family, only %v", all)
	}
	return family, nil
}
