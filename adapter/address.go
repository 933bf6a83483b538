package adapter

import (
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const allQueryFlags = nd.QueryExcludeEmulatorAddresses | nd.QueryExcludeNDv1Addresses | nd.QueryExcludeNDv2Addresses

// QueryAddressList returns the local addresses that a provider serves, as NdQueryAddressList
// does. The addresses of RDMA devices come first. If ND_PROVIDER is set, only that provider's
// addresses are listed. Otherwise all providers but ndspi count. A malformed environment
// variable is [nd.InvalidParameter].
func QueryAddressList(flags nd.QueryFlags) ([]netip.Addr, error) {
	addresses, err := addressList(flags)
	return addresses, fault.In("QueryAddressList", err)
}

func addressList(flags nd.QueryFlags) ([]netip.Addr, error) {
	if unknown := flags &^ allQueryFlags; unknown != 0 {
		return nil, fault.New(nd.InvalidParameter, "%#x is not among the query flags", uint32(unknown))
	}
	candidates, err := defaultCandidates()
	if err != nil || flags&nd.QueryExcludeNDv2Addresses != 0 {
		return nil, err
	}
	if flags&nd.QueryExcludeEmulatorAddresses != 0 {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(p wv.Provider) bool { return !slices.Contains(hardware, p) })
	}
	return addressesOf(candidates)
}

// addressesOf lists, once each, the addresses that the providers claim.
func addressesOf(providers []wv.Provider) (list []netip.Addr, err error) {
	listed := map[netip.Addr]bool{}
	for _, provider := range providers {
		addresses, err := provider.Addresses()
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			if !listed[address] {
				list, listed[address] = append(list, address), true
			}
		}
	}
	return list, nil
}

// ResolveAddress returns the local address from which the routing table reaches
// remote, as NdResolveAddress does. It sends nothing, and ignores ND_PROVIDER.
func ResolveAddress(remote netip.Addr) (netip.Addr, error) {
	const op = "ResolveAddress"
	if remote = netif.Canonical(remote); !remote.IsValid() || remote.IsUnspecified() || remote.IsMulticast() {
		return netip.Addr{}, fault.In(op, fault.New(nd.InvalidAddress, "%v is not the address of a host; for this one, use 127.0.0.1 or ::1", remote))
	}
	source, err := netif.Source(remote)
	// Whether a device has the address can take a thousand files to learn, and iwarp would serve it too.
	if err == nil && overTCP.Claim(source) != nil {
		_, err = new(settings).choose(source)
	}
	if err != nil {
		return netip.Addr{}, fault.In(op, err)
	}
	return source, nil
}

// CheckAddress returns nil if some provider serves the local address, as
// NdCheckAddress does. Otherwise the status is [nd.InvalidAddress]. The
// environment applies as in [QueryAddressList].
func CheckAddress(local netip.Addr) error {
	settings, err := newSettings(nil)
	if err == nil {
		_, err = settings.choose(netif.Canonical(local))
	}
	return fault.In("CheckAddress", err)
}
