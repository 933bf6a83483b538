package session

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// A Device is what the name of an adapter stands for.
type Device struct {
	Provider  string
	Addresses []netip.Addr // IPv4 first, and link-local ones last
}

// FindDevice looks up a name such as mlx5_0, mlx5_0:2 or eth0 among the adapters of a provider.
// If that is "", the first provider that has the name decides, as it does for an address.
func FindDevice(name, provider string) (Device, error) {
	entries, err := adapter.List()
	if err != nil {
		return Device{}, err
	}
	if provider != "" {
		entries = slices.DeleteFunc(entries, func(e nd.AdapterEntry) bool { return e.Provider != provider })
	}
	return findDevice(strings.TrimSpace(name), entries)
}

func findDevice(name string, entries []nd.AdapterEntry) (found Device, err error) {
	var known, problems []string
	for _, entry := range entries {
		names := namesOf(entry)
		known = append(known, names...)
		if !slices.Contains(names, name) || found.Provider != "" && found.Provider != entry.Provider {
			continue
		}
		found.Provider = entry.Provider
		if entry.Usable() {
			found.Addresses = append(found.Addresses, entry.Addresses...)
		}
		for _, problem := range entry.Problems {
			problems = append(problems, problem.Detail)
		}
	}
	switch {
	case found.Provider == "":
		slices.Sort(known)
		return found, cli.Errorf(nd.InvalidAddress, "no adapter is named %q; these names exist: %v", name, slices.Compact(known))
	case len(found.Addresses) == 0:
		return found, cli.Errorf(nd.InvalidAddress, "%s has no usable address: %s", name, strings.Join(append(problems, "see ndadapterinfo"), "; "))
	}
	slices.SortStableFunc(found.Addresses, func(a, b netip.Addr) int { return rank(a) - rank(b) })
	return found, nil
}

func namesOf(entry nd.AdapterEntry) (names []string) {
	if entry.Device != "" {
		names = append(names, entry.Device)
		if entry.Port != nil {
			names = append(names, entry.Device+":"+strconv.Itoa(entry.Port.Number))
		}
	}
	if entry.Interface != "" {
		names = append(names, entry.Interface)
	}
	return names
}

func rank(address netip.Addr) int {
	switch {
	case address.IsLinkLocalUnicast():
		return 2
	case address.Is6():
		return 1
	}
	return 0
}

// AddressFor returns the device's address from which to connect to remote. It prefers the
// one that the routing table would choose.
func (d Device) AddressFor(remote netip.Addr) (netip.Addr, error) {
	if routed, err := adapter.ResolveAddress(remote); err == nil && slices.Contains(d.Addresses, routed) {
		return routed, nil
	}
	for _, address := range d.Addresses {
		if address.Is4() == remote.Is4() {
			return address, nil
		}
	}
	return netip.Addr{}, cli.Errorf(nd.InvalidAddress, "the device has no address of the same family as %v, only %v", remote, d.Addresses)
}
