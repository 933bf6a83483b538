package connect

import (
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

// ownAddresses returns the adapter's addresses that a Bind to local means.
func ownAddresses(h *device.Adapter, local netip.Addr) ([]netip.Addr, error) {
	local = local.Unmap()
	switch {
	case !local.IsValid():
		return nil, fault.New(nd.InvalidAddress, "the address is the zero netip.AddrPort")
	case local == h.Local:
		return []netip.Addr{local}, nil
	case local.IsUnspecified():
		return allOfFamily(h, local.Is4())
	}
	all, err := h.Device.Addresses()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(all, local) {
		return nil, fault.New(nd.InvalidAddress, "%v is not an address of this adapter, which has %v", local, all)
	}
	return []netip.Addr{local}, nil
}

// familyAddresses returns at least the best of the adapter's addresses of a family.
func familyAddresses(h *device.Adapter, is4 bool) ([]netip.Addr, error) {
	if h.Local.Is4() == is4 {
		return []netip.Addr{h.Local}, nil
	}
	return allOfFamily(h, is4)
}

// allOfFamily puts the address that the adapter was opened with first. It leaves
// out other link-local ones, which reach only some peers.
func allOfFamily(h *device.Adapter, is4 bool) ([]netip.Addr, error) {
	all, err := h.Device.Addresses()
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(all), func(a netip.Addr) bool { return a == h.Local || a.IsLinkLocalUnicast() })
	family := slices.DeleteFunc(append([]netip.Addr{h.Local}, others...), func(a netip.Addr) bool { return a.Is4() != is4 })
	if len(family) == 0 {
		return nil, fault.New(nd.InvalidAddress, "the adapter has no address of that family, only %v", all)
	}
	return family, nil
}
