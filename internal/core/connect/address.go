package connect

import (
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/ports"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

// inLoopbackNet reports whether address is in 127.0.0.0/8, all of which belongs to
// an adapter that has any of it.
func inLoopbackNet(address netip.Addr) bool { return address.Is4() && address.IsLoopback() }

// checkOwn returns nil if local, which is canonical, is the adapter's or unspecified.
func checkOwn(adapter *device.Adapter, local netip.Addr) error {
	switch {
	case !local.IsValid():
		return fault.New(nd.InvalidAddress, "the address is the zero netip.AddrPort")
	case local == adapter.Local, local.IsUnspecified(), inLoopbackNet(local) && inLoopbackNet(adapter.Local):
		return nil
	}
	all, err := adapter.Device.Addresses()
	if err != nil || slices.Contains(all, local) || inLoopbackNet(local) && slices.ContainsFunc(all, inLoopbackNet) {
		return err
	}
	return fault.New(nd.InvalidAddress, "%v is not an address of this adapter, which has %v", local, some(all))
}

func hasNoAddress(adapter *device.Adapter) bool {
	all, _ := adapter.Device.Addresses() // After a failure there are none to serve either.
	return len(all) == 0
}

// some returns the first few addresses, to keep an error message short.
func some(addresses []netip.Addr) []netip.Addr { return addresses[:min(len(addresses), 8)] }

// sourceOfFamily returns the adapter's best address of a family to connect from.
func sourceOfFamily(adapter *device.Adapter, is4 bool) (netip.Addr, error) {
	if adapter.Local.Is4() == is4 {
		return adapter.Local, nil
	}
	all, err := adapter.Device.Addresses()
	if err != nil {
		return netip.Addr{}, err
	}
	// A link-local one reaches only some peers.
	if i := slices.IndexFunc(all, func(a netip.Addr) bool { return a.Is4() == is4 && !a.IsLinkLocalUnicast() }); i >= 0 {
		return all[i], nil
	}
	return netip.Addr{}, fault.New(nd.InvalidAddress, "the adapter has no address of that family, only %v", some(all))
}

// membersOf returns the addresses on which a listener on local needs a provider's listener. If
// local is a wildcard and the adapter has loopback addresses, the first is 0.0.0.0, which
// stands for 127.0.0.0/8.
func membersOf(adapter *device.Adapter, local netip.Addr) ([]netip.Addr, error) {
	if !local.IsUnspecified() {
		return []netip.Addr{local}, nil
	}
	all, err := adapter.Device.Addresses()
	members := slices.DeleteFunc(slices.Clone(all), func(a netip.Addr) bool { return a.Is4() != local.Is4() })
	if slices.ContainsFunc(members, inLoopbackNet) {
		members = slices.Insert(members, 0, local)
	}
	return members, err
}

// onFreePort tries bind on the dynamic ports of address until one is not in use.
func onFreePort(address netip.Addr, bind func(netip.AddrPort) error) (netip.AddrPort, error) {
	for port := range ports.Candidates(ports.DynamicCount, 0) {
		candidate := netip.AddrPortFrom(address, port)
		if err := bind(candidate); nd.StatusOf(err) != nd.SharingViolation {
			return candidate, err
		}
	}
	return netip.AddrPortFrom(address, 0), fault.New(nd.TooManyAddresses, "all ports from %d up are in use on %v", ports.FirstDynamic, address)
}
