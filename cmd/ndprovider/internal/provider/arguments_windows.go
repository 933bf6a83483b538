package provider

import (
	"bytes"
	"net"
	"net/netip"
	"strconv"
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// Windows maps a program's memory only between these addresses.
const (
	lowestAddress  = 1 << 16
	highestAddress = 1 << 47
)

// bufferAt turns the program's pointer and length into a slice, without touching the memory.
// An empty buffer may have any address. An empty one at the null pointer gives nil.
func bufferAt(address, length uintptr) ([]byte, error) {
	switch {
	case length == 0 && address == 0:
		return nil, nil
	case address >= lowestAddress && address < highestAddress && length <= highestAddress-address:
		return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), length), nil
	case length == 0:
		return []byte{}, nil
	}
	return nil, refusal(nd.AccessViolation, "there can be no buffer of %d bytes at %#x", length, address)
}

// privateDataAt copies private data, so that a fault cannot happen inside the
// SDK, which may hold a lock.
func privateDataAt(address uintptr, length uint32, limit int) ([]byte, error) {
	if int(length) > limit {
		return nil, refusal(nd.InvalidBufferSize, "%d bytes of private data are more than the adapter's limit of %d", length, limit)
	}
	data, err := bufferAt(address, uintptr(length))
	return bytes.Clone(data), err
}

func sockaddrAt(address uintptr, length uint32) (netip.AddrPort, error) {
	sockaddr, err := bufferAt(address, uintptr(length))
	if err != nil {
		return netip.AddrPort{}, err
	}
	parsed, ok := ndabi.ParseSockaddr(sockaddr)
	if !ok {
		return parsed, refusal(nd.InvalidAddress, "the %d bytes of the address are no sockaddr_in or sockaddr_in6", length)
	}
	return parsed, nil
}

// objectAt returns the object that an argument names, or an error with status.
func objectAt[T object](pointer uintptr, status nd.Status, kind string) (T, error) {
	found, ok := lookup[T](pointer)
	if !ok {
		return found, refusal(status, "%#x is no %s of this provider, or has been released", pointer, kind)
	}
	return found, nil
}

// put calls write to fill the program's output buffer, which has *size bytes and may be null.
// It then sets *size to the number of bytes that write needs.
func put(address uintptr, size *uint32, write func(room []byte) (needed int)) error {
	var room []byte
	if address != 0 {
		var err error
		if room, err = bufferAt(address, uintptr(*size)); err != nil {
			return err
		}
	}
	needed := write(room)
	*size = uint32(needed)
	if needed > len(room) {
		return nd.BufferOverflow
	}
	return nil
}

// putWhole is put for a value that must not be truncated.
func putWhole(address uintptr, size *uint32, value []byte) error {
	return put(address, size, func(room []byte) int {
		if len(room) >= len(value) {
			copy(room, value)
		}
		return len(value)
	})
}

func putSockaddr(address uintptr, size *uint32, get func() (netip.AddrPort, error)) error {
	value, err := get()
	if err != nil {
		return err
	}
	return putWhole(address, size, ndabi.AppendSockaddr(nil, netip.AddrPortFrom(withScopeID(value.Addr()), value.Port())))
}

func putAddressList(address uintptr, size *uint32, get func() ([]netip.Addr, error)) error {
	named, err := get()
	if err != nil {
		return err
	}
	addrs := make([]netip.Addr, len(named))
	for i, addr := range named {
		addrs[i] = withScopeID(addr)
	}
	return put(address, size, func(room []byte) int { return ndabi.PutAddressList(room, addrs) })
}

// withScopeID replaces the name of an interface, in addr's zone, with its index.
func withScopeID(addr netip.Addr) netip.Addr {
	if addr.Zone() == "" {
		return addr
	}
	link, err := net.InterfaceByName(addr.Zone())
	if err != nil {
		return addr
	}
	return addr.WithZone(strconv.Itoa(link.Index))
}

func putAffinity(group *uint16, mask *uint64, get func() (nd.Affinity, error)) error {
	affinity, err := get()
	if err == nil {
		*group, *mask = affinity.Group, affinity.Mask
	}
	return err
}
