//go:build windows && !386

package ndspi

import (
	"cmp"
	"net/netip"
	"runtime"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const noProvider = "Winsock's catalogue has no ND2 provider; install the card's driver, or put the path of a provider's DLL in " + dllVariable

// Addresses reports a DLL's failure only if no other DLL has an address.
func (provider) Addresses() (all []netip.Addr, _ error) {
	found, failure := libraries()
	for _, l := range found {
		addresses, err := l.addresses()
		all, failure = append(all, addresses...), cmp.Or(failure, err)
	}
	if len(all) > 0 {
		return all, nil
	}
	return nil, failure
}

func (l library) addresses() ([]netip.Addr, error) {
	vendor, err := l.provider()
	if err != nil {
		return nil, err
	}
	defer vendor.release()
	addresses, status := vendor.addressList()
	if status.Failed() {
		return nil, fault.New(status, "%s cannot list its addresses", l.name())
	}
	return addresses, nil
}

// An adapterUse gets the ID of an adapter, and the IND2Provider that gave it.
type adapterUse func(l library, vendor *object, adapterID uint64) error

// resolve calls use for the adapter that has local.
func (l library) resolve(local netip.Addr, use adapterUse) error {
	vendor, err := l.provider()
	if err != nil {
		return err
	}
	defer vendor.release()
	var pins runtime.Pinner
	defer pins.Unpin()
	var id uint64
	sockaddr, length := pinSockaddr(&pins, netip.AddrPortFrom(local, 0))
	switch status := vendor.call(ndabi.ProviderResolveAddress, sockaddr, length, pin(&pins, &id)); {
	case status == nd.InvalidAddress:
		return fault.New(status, "no adapter of %s has the address", l.name())
	case status.Failed():
		return fault.New(status, "%s cannot look for the address", l.name())
	}
	return use(l, vendor, id)
}

func (l library) adapterOf(local netip.Addr) (adapterID uint64, _ error) {
	err := l.resolve(local, func(_ library, _ *object, id uint64) error { adapterID = id; return nil })
	return adapterID, err
}

// tryOwners calls use for the DLLs that have local, until it succeeds.
func tryOwners(local netip.Addr, use adapterUse) error {
	found, failure := libraries()
	if failure == nil && len(found) == 0 {
		return fault.New(nd.InvalidAddress, noProvider)
	}
	for _, l := range found {
		err := l.resolve(netif.Canonical(local), use)
		if err == nil {
			return nil
		}
		if failure == nil || nd.StatusOf(failure) == nd.InvalidAddress { // which tells the least
			failure = err
		}
	}
	return failure
}

func (provider) Claim(local netip.Addr) error {
	return tryOwners(local, func(library, *object, uint64) error { return nil })
}

func (provider) Open(local netip.Addr, options wv.Options, owner wv.DeviceOwner) (opened wv.Device, _ error) {
	err := tryOwners(local, func(l library, vendor *object, adapterID uint64) (err error) {
		opened, err = open(l, vendor, adapterID, options, owner)
		return err
	})
	return opened, err
}

func (provider) List() (entries []nd.AdapterEntry, _ error) {
	found, err := libraries()
	switch {
	case err != nil:
		return []nd.AdapterEntry{library{}.problem(nd.ProblemNoDevice, fault.Explanation(err))}, nil
	case len(found) == 0:
		return []nd.AdapterEntry{library{}.problem(nd.ProblemNoDevice, noProvider)}, nil
	}
	interfaces, err := netif.Interfaces()
	for _, l := range found {
		entries = append(entries, l.list(interfaces)...)
	}
	return entries, err
}

// list returns an entry for each interface of each adapter.
func (l library) list(interfaces []netif.Listing) (entries []nd.AdapterEntry) {
	addresses, err := l.addresses()
	if err != nil {
		return []nd.AdapterEntry{l.problem(nd.ProblemNoLibrary, fault.Explanation(err))}
	}
	type place struct {
		adapterID     uint64
		interfaceName string
	}
	indexes := map[place]int{}
	for _, local := range addresses {
		var at place
		if at.adapterID, err = l.adapterOf(local); err != nil {
			continue // It has gone meanwhile.
		}
		if i := slices.IndexFunc(interfaces, func(ifi netif.Listing) bool { return slices.Contains(ifi.Addresses, local) }); i >= 0 {
			at.interfaceName = interfaces[i].Name
		}
		i, known := indexes[at]
		if !known {
			i, indexes[at] = len(entries), len(entries)
			entries = append(entries, nd.AdapterEntry{Provider: name, Transport: nd.TransportUnknown, Device: l.name(), Interface: at.interfaceName})
		}
		entries[i].Addresses = append(entries[i].Addresses, local)
	}
	if len(entries) == 0 {
		return []nd.AdapterEntry{l.problem(nd.ProblemNoAddress,
			l.name()+" has no address; give the card's interface one, and turn RDMA on with Enable-NetAdapterRdma")}
	}
	return entries
}

func (l library) problem(kind nd.ProblemKind, detail string) nd.AdapterEntry {
	return nd.AdapterEntry{Provider: name, Device: l.name(), Problems: []nd.Problem{{Kind: kind, Detail: detail}}}
}
