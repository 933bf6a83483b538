package ndabi

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"unsafe"
)

// Windows's address families, and the sizes of their sockaddr structures.
const (
	familyIPv4 = 2
	familyIPv6 = 23

	sockaddrIPv4Size = 16
	// MaxSockaddrSize is the size of sockaddr_in6, the larger of the two.
	MaxSockaddrSize = 28
)

// AppendSockaddr appends addr as a sockaddr_in or sockaddr_in6. A zone that is
// a number becomes the scope ID, and any other is left out.
func AppendSockaddr(b []byte, addr netip.AddrPort) []byte {
	ip := addr.Addr()
	if ip.Is4() {
		b = binary.LittleEndian.AppendUint16(b, familyIPv4)
		b = binary.BigEndian.AppendUint16(b, addr.Port())
		b = append(b, ip.AsSlice()...)
		return append(b, make([]byte, 8)...)
	}
	b = binary.LittleEndian.AppendUint16(b, familyIPv6)
	b = binary.BigEndian.AppendUint16(b, addr.Port())
	b = append(b, make([]byte, 4)...) // the flow label
	bytes := ip.As16()
	b = append(b, bytes[:]...)
	scope, _ := strconv.ParseUint(ip.Zone(), 10, 32)
	return binary.LittleEndian.AppendUint32(b, uint32(scope))
}

// ParseSockaddr reads a sockaddr_in or sockaddr_in6, whose scope ID becomes the
// zone. It reports false for another family, or if b is too short.
func ParseSockaddr(b []byte) (netip.AddrPort, bool) {
	if len(b) < sockaddrIPv4Size {
		return netip.AddrPort{}, false
	}
	var ip netip.Addr
	switch family := binary.LittleEndian.Uint16(b); {
	case family == familyIPv4:
		ip = netip.AddrFrom4([4]byte(b[4:]))
	case family == familyIPv6 && len(b) >= MaxSockaddrSize:
		ip = netip.AddrFrom16([16]byte(b[8:]))
		if scope := binary.LittleEndian.Uint32(b[24:]); scope != 0 {
			ip = ip.WithZone(strconv.FormatUint(uint64(scope), 10))
		}
	default:
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(b[2:])), true
}

// A SOCKET_ADDRESS_LIST is a count and then that many entries, each a pointer to
// a sockaddr and its length. The count and the lengths are padded to a pointer.
const (
	pointerSize    = int(unsafe.Sizeof(uintptr(0)))
	listHeaderSize = pointerSize
	listEntrySize  = 2 * pointerSize
)

// PutAddressList writes addrs to list as a SOCKET_ADDRESS_LIST, and returns the
// size of that. If list is shorter, it writes nothing. The entries point into
// list, so it cannot be copied.
func PutAddressList(list []byte, addrs []netip.Addr) (size int) {
	start := listHeaderSize + len(addrs)*listEntrySize
	image := make([]byte, start)
	binary.LittleEndian.PutUint32(image, uint32(len(addrs)))
	for i, addr := range addrs {
		offset := len(image)
		image = AppendSockaddr(image, netip.AddrPortFrom(addr, 0))
		entry := image[listHeaderSize+i*listEntrySize:]
		putPointer(entry, addressOf(list)+uint64(offset))
		binary.LittleEndian.PutUint32(entry[pointerSize:], uint32(len(image)-offset))
	}
	if len(list) >= len(image) {
		copy(list, image)
	}
	return len(image)
}

// ParseAddressList returns the IP addresses of a SOCKET_ADDRESS_LIST. It skips
// entries of other families, and those that point outside list.
func ParseAddressList(list []byte) []netip.Addr {
	if len(list) < listHeaderSize {
		return nil
	}
	var addrs []netip.Addr
	entries := list[listHeaderSize:]
	for count := binary.LittleEndian.Uint32(list); count > 0 && len(entries) >= listEntrySize; count-- {
		offset := pointerAt(entries) - addressOf(list)
		length := uint64(binary.LittleEndian.Uint32(entries[pointerSize:]))
		entries = entries[listEntrySize:]
		if offset > uint64(len(list)) || length > uint64(len(list))-offset {
			continue
		}
		if addr, ok := ParseSockaddr(list[offset : offset+length]); ok {
			addrs = append(addrs, addr.Addr())
		}
	}
	return addrs
}

func addressOf(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

func putPointer(b []byte, pointer uint64) {
	copy(b[:pointerSize], binary.LittleEndian.AppendUint64(nil, pointer))
}

func pointerAt(b []byte) uint64 {
	var wide [8]byte
	copy(wide[:], b[:pointerSize])
	return binary.LittleEndian.Uint64(wide[:])
}
