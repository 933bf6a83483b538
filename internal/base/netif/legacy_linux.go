package netif

import (
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's older ways to tell of addresses, for a process without netlink.

func legacyAssignments() ([]assignment, error) {
	assigned, err := legacyIPv4()
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile("/proc/self/net/if_inet6")
	if err != nil && !os.IsNotExist(err) && !isForbidden(err) {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 {
			ip, _ := hex.DecodeString(fields[0])
			index, _ := strconv.ParseUint(fields[1], 16, 31)
			if address, ok := netip.AddrFromSlice(ip); ok {
				assigned = append(assigned, assignment{int(index), address.Unmap()})
			}
		}
	}
	return assigned, nil
}

// An ifreq is the kernel's struct of that name, as SIOCGIFCONF fills it.
type ifreq struct {
	label   [unix.IFNAMSIZ]byte
	address unix.RawSockaddrInet4
	_       [2*unix.SizeofPtr - 8]byte // the rest of a union
}

func legacyIPv4() (assigned []assignment, err error) {
	entries, err := interfaceConfiguration()
	indexes := map[string]int{}
	for _, entry := range entries {
		name, _, _ := strings.Cut(unix.ByteSliceToString(entry.label[:]), ":")
		if _, known := indexes[name]; !known {
			ifi, _, err := byName(name)
			if err != nil {
				return nil, err
			}
			indexes[name] = ifi.Index
		}
		assigned = append(assigned, assignment{indexes[name], netip.AddrFrom4(entry.address.Addr)})
	}
	return assigned, err
}

func interfaceConfiguration() ([]ifreq, error) {
	socket, err := ioctlSocket()
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	const size = int(unsafe.Sizeof(ifreq{}))
	for room := 64; ; room *= 4 {
		entries := make([]ifreq, room)
		ifconf := struct {
			length  int32
			entries *ifreq
		}{int32(room * size), &entries[0]}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCGIFCONF, uintptr(unsafe.Pointer(&ifconf))); errno != 0 {
			return nil, errno
		}
		if filled := int(ifconf.length) / size; filled < room {
			return entries[:filled], nil
		}
	}
}

func legacyHardware(name string) net.HardwareAddr {
	text, _ := os.ReadFile("/sys/class/net/" + name + "/address") //nolint:gosec // The name is the kernel's.
	hardware, _ := net.ParseMAC(strings.TrimSpace(string(text)))
	return hardware
}
