// Package netif knows the IP addresses of this host, and takes sockets over from package net.
//
// On Linux, a question about one address or interface costs the same however many
// others there are, and a list takes time in proportion to its length. Everything
// works where netlink sockets are forbidden.
package netif

import (
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// An Interface is a network interface.
type Interface struct {
	Index        int
	Name         string
	Up, Loopback bool
}

// A Listing is an interface with its addresses.
type Listing struct {
	Interface
	Hardware  net.HardwareAddr
	Addresses []netip.Addr // in the form of Canonical
}

// An assignment is an address, without a zone, and the index of its interface.
type assignment struct {
	index   int
	address netip.Addr
}

// anyInterface stands for the index of every interface.
const anyInterface = 0

// All lists the interfaces, up or down.
func All() ([]Listing, error) {
	assigned, err := assignments(anyInterface)
	if err != nil {
		return nil, listFailure(err)
	}
	all, err := listings(assigned)
	if err != nil {
		return nil, listFailure(err)
	}
	byIndex := make(map[int]*Listing, len(all))
	for i := range all {
		byIndex[all[i].Index] = &all[i]
	}
	for _, a := range assigned {
		if l := byIndex[a.index]; l != nil {
			l.Addresses = append(l.Addresses, l.zoned(a.address))
		}
	}
	return all, nil
}

func netListings() ([]Listing, error) {
	interfaces, err := net.Interfaces()
	all := make([]Listing, len(interfaces))
	for i, ifi := range interfaces {
		all[i] = Listing{Interface: fromNet(&ifi), Hardware: ifi.HardwareAddr}
	}
	return all, err
}

func fromNet(ifi *net.Interface) Interface {
	return Interface{Index: ifi.Index, Name: ifi.Name, Up: ifi.Flags&net.FlagUp != 0, Loopback: ifi.Flags&net.FlagLoopback != 0}
}

func listFailure(err error) error {
	return fault.System(err, "cannot list the network interfaces")
}

// Interfaces lists the interfaces that are up.
func Interfaces() ([]Listing, error) {
	all, err := All()
	return slices.DeleteFunc(all, func(l Listing) bool { return !l.Up }), err
}

// Addresses lists the addresses of all interfaces that are up.
func Addresses() ([]netip.Addr, error) {
	interfaces, err := Interfaces()
	var all []netip.Addr
	for _, ifi := range interfaces {
		all = append(all, ifi.Addresses...)
	}
	return all, err
}

// Addresses lists those that the interface has now. One that was deleted has none,
// until another is made with its name.
func (i Interface) Addresses() ([]netip.Addr, error) {
	now, found, err := byIndex(i.Index)
	if err == nil && !found {
		now, found, err = byName(i.Name)
	}
	var assigned []assignment
	if found {
		assigned, err = assignments(now.Index)
	}
	if err != nil {
		return nil, listFailure(err)
	}
	addresses := make([]netip.Addr, len(assigned))
	for n, a := range assigned {
		addresses[n] = now.zoned(a.address)
	}
	return addresses, nil
}

func (i Interface) zoned(address netip.Addr) netip.Addr {
	if needsZone(address) {
		return address.WithZone(i.Name)
	}
	return address
}

// InterfaceOf returns the interface that has address, which must be up.
func InterfaceOf(address netip.Addr) (Interface, error) {
	ifi, err := Find(address)
	if err == nil && !ifi.Up {
		return Interface{}, fault.New(nd.InvalidAddress, "its network interface is down; run `ip link set %s up`", ifi.Name)
	}
	return ifi, err
}

// Find returns the interface that has address, and prefers one that is up. All of
// 127.0.0.0/8 belongs to the loopback interface.
func Find(address netip.Addr) (Interface, error) {
	ifi, found, err := find(address)
	switch {
	case err != nil:
		return Interface{}, listFailure(err)
	case !found:
		return Interface{}, fault.New(nd.InvalidAddress, "no network interface that is up has the address")
	case needsZone(address) && address.Zone() == "":
		return Interface{}, fault.New(nd.InvalidAddress, "a link-local address needs its interface as a zone, as in %v", ifi.zoned(address))
	}
	return ifi, nil
}

func find(address netip.Addr) (_ Interface, found bool, err error) {
	switch {
	case address.Is4() && address.IsLoopback():
		return loopback()
	case address.Zone() != "":
		zone, found, err := byZone(address.Zone())
		if !found {
			return Interface{}, false, err
		}
		return search(zone.Index, address.WithZone(""))
	}
	if index, isLocal := localRoute(address); isLocal {
		if ifi, found, _ := byIndex(index); found && ifi.Up {
			return ifi, true, nil
		}
	}
	return search(anyInterface, address)
}

// search looks for address among those of the interface with the index.
func search(index int, address netip.Addr) (best Interface, found bool, err error) {
	assigned, err := assignments(index)
	for _, a := range assigned {
		if a.address != address || best.Up {
			continue
		}
		if ifi, exists, err := byIndex(a.index); err != nil {
			return Interface{}, false, err
		} else if exists {
			best, found = ifi, true
		}
	}
	return best, found, err
}

// byZone reads a zone as package net does: as a name, or else as an index.
func byZone(zone string) (_ Interface, found bool, err error) {
	if ifi, found, err := byName(zone); found || err != nil {
		return ifi, found, err
	}
	if index, err := strconv.ParseUint(zone, 10, 31); err == nil && index != anyInterface {
		return byIndex(int(index))
	}
	return Interface{}, false, nil
}
