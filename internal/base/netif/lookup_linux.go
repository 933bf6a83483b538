package netif

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func loopback() (Interface, bool, error) {
	const index = 1 // in every network namespace
	return byIndex(index)
}

func byIndex(index int) (_ Interface, found bool, err error) {
	request, _ := unix.NewIfreq("")
	request.SetUint32(uint32(index))
	return describe(request, unix.SIOCGIFNAME)
}

func byName(name string) (_ Interface, found bool, err error) {
	request, tooLong := unix.NewIfreq(name)
	if tooLong != nil || strings.ContainsAny(name, ":\x00") { // The kernel would cut it short there.
		return Interface{}, false, nil //nolint:nilerr // No interface has such a name.
	}
	return describe(request, unix.SIOCGIFINDEX)
}

// describe returns the interface whose name and index request has after the call.
func describe(request *unix.Ifreq, call uint) (_ Interface, found bool, err error) {
	socket, err := ioctlSocket()
	if err != nil {
		return Interface{}, false, err
	}
	defer unix.Close(socket)
	err = unix.IoctlIfreq(socket, call, request)
	ifi := Interface{Index: int(request.Uint32()), Name: request.Name()}
	if err == nil {
		err = unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, request)
	}
	if errors.Is(err, unix.ENODEV) {
		return Interface{}, false, nil
	} else if err != nil {
		return Interface{}, false, err
	}
	ifi.Up, ifi.Loopback = request.Uint16()&unix.IFF_UP != 0, request.Uint16()&unix.IFF_LOOPBACK != 0
	return ifi, true, nil
}

// ioctlSocket returns a socket for questions about interfaces. Any family will do,
// and a process that uses only shm may be allowed only Unix sockets.
func ioctlSocket() (int, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if isForbidden(err) {
		return unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	}
	return socket, err
}

// isForbidden reports whether a sandbox, such as systemd's RestrictAddressFamilies
// or an SELinux policy, has refused a kind of socket.
func isForbidden(err error) bool {
	return errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EPROTONOSUPPORT) || errors.Is(err, unix.ENOSYS) || errors.Is(err, os.ErrPermission)
}

func assignments(index int) ([]assignment, error) {
	assigned, err := netlinkAssignments(index)
	if isForbidden(err) {
		assigned, err = legacyAssignments()
	}
	return slices.DeleteFunc(assigned, func(a assignment) bool { return index != anyInterface && a.index != index }), err
}

// listings returns the interfaces without their addresses. Without netlink, it
// finds only those that have one.
func listings(assigned []assignment) ([]Listing, error) {
	all, err := netListings()
	if !isForbidden(err) {
		return all, err
	}
	var indexes []int
	for _, a := range assigned {
		indexes = append(indexes, a.index)
	}
	slices.Sort(indexes)
	for _, index := range slices.Compact(indexes) {
		if ifi, found, err := byIndex(index); err != nil {
			return nil, err
		} else if found {
			all = append(all, Listing{Interface: ifi, Hardware: legacyHardware(ifi.Name)})
		}
	}
	return all, nil
}

// Hardware returns the interface's link-layer address.
func (i Interface) Hardware() (net.HardwareAddr, error) {
	hardware, err := netlinkHardware(i.Index)
	if isForbidden(err) {
		return legacyHardware(i.Name), nil
	} else if err != nil && !errors.Is(err, unix.ENODEV) {
		return nil, listFailure(err)
	}
	return hardware, nil
}

// ForNet returns address as package net needs it: without netlink, that knows a
// zone only by its index.
func ForNet(address netip.AddrPort) netip.AddrPort {
	index := ZoneIndex(address.Addr().Zone())
	if index == 0 || netlinkIsAllowed() {
		return address
	}
	return netip.AddrPortFrom(address.Addr().WithZone(strconv.Itoa(index)), address.Port())
}
