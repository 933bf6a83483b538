package netif

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// Package net can only dump all interfaces and all addresses. These requests name one.

var native = binary.NativeEndian

func netlinkSocket(protocol, flags int) (int, error) {
	return unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|flags, protocol)
}

func netlinkIsAllowed() bool {
	socket, err := netlinkSocket(unix.NETLINK_ROUTE, 0)
	if err == nil {
		_ = unix.Close(socket)
	}
	return !isForbidden(err)
}

// ask sends the kernel a request, and shows visit each message of the answer and
// its attributes. Both are valid only until visit returns.
func ask(kind, flags uint16, body []byte, visit func(message []byte, attributes []syscall.NetlinkRouteAttr)) error {
	socket, err := netlinkSocket(unix.NETLINK_ROUTE, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	_ = unix.SetsockoptInt(socket, unix.SOL_NETLINK, unix.NETLINK_GET_STRICT_CHK, 1) // Before Linux 4.20, a dump has no filter.

	request := make([]byte, unix.SizeofNlMsghdr, unix.SizeofNlMsghdr+len(body))
	native.PutUint32(request, uint32(cap(request)))
	native.PutUint16(request[4:], kind)
	native.PutUint16(request[6:], unix.NLM_F_REQUEST|flags)
	if _, err := unix.Write(socket, append(request, body...)); err != nil {
		return err
	}
	const largestAnswer = 8 << 10 // The kernel fills a dump's packets to the size of the buffer.
	buffer := make([]byte, largestAnswer)
	for {
		n, err := unix.Read(socket, buffer)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			if m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR {
				return outcome(m.Data)
			}
			attributes, err := syscall.ParseNetlinkRouteAttr(&m)
			if err != nil {
				return err
			}
			visit(m.Data, attributes)
		}
		if flags&unix.NLM_F_DUMP == 0 {
			return nil
		}
	}
}

// outcome reads the negative errno at the start of an answer's last message.
func outcome(message []byte) error {
	if len(message) < 4 || native.Uint32(message) == 0 {
		return nil
	}
	return syscall.Errno(-int32(native.Uint32(message)))
}

func attribute(attributes []syscall.NetlinkRouteAttr, kind uint16) []byte {
	for _, a := range attributes {
		if a.Attr.Type == kind {
			return a.Value
		}
	}
	return nil
}

func encode(fields ...any) (body []byte) {
	for _, field := range fields {
		body, _ = binary.Append(body, native, field) // All have a fixed size.
	}
	return body
}

func netlinkAssignments(index int) (assigned []assignment, err error) {
	// Asked for all families at once, the kernel lets one that lacks the interface fail the dump.
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		err := ask(unix.RTM_GETADDR, unix.NLM_F_DUMP, encode(unix.IfAddrmsg{Family: family, Index: uint32(index)}),
			func(message []byte, attributes []syscall.NetlinkRouteAttr) {
				ip := attribute(attributes, unix.IFA_LOCAL)
				if ip == nil { // Where there are both, this one is the far end of a tunnel.
					ip = attribute(attributes, unix.IFA_ADDRESS)
				}
				if address, ok := netip.AddrFromSlice(ip); ok && message[0] == family {
					assigned = append(assigned, assignment{int(native.Uint32(message[4:])), address.Unmap()})
				}
			})
		if err != nil && err != unix.ENODEV { //nolint:errorlint // It is a bare errno.
			return nil, err
		}
	}
	return assigned, nil
}

// localRoute returns the interface of the route that makes address a local one.
// It may miss one, as in a VRF.
func localRoute(address netip.Addr) (index int, isLocal bool) {
	if !address.IsGlobalUnicast() && !address.IsLoopback() && !address.IsLinkLocalUnicast() {
		return 0, false
	}
	route := unix.RtMsg{Family: unix.AF_INET6, Dst_len: uint8(address.BitLen()), Flags: unix.RTM_F_FIB_MATCH}
	if address.Is4() {
		route.Family = unix.AF_INET
	}
	destination := unix.RtAttr{Len: uint16(unix.SizeofRtAttr + address.BitLen()/8), Type: unix.RTA_DST}
	_ = ask(unix.RTM_GETROUTE, 0, encode(route, destination, address.AsSlice()), func(message []byte, attributes []syscall.NetlinkRouteAttr) {
		_, err := binary.Decode(message, native, &route)
		// A kernel before 4.13 answers with a cloned route, which always names loopback.
		if out := attribute(attributes, unix.RTA_OIF); err == nil && len(out) == 4 && route.Flags&unix.RTM_F_CLONED == 0 {
			index, isLocal = int(native.Uint32(out)), route.Type == unix.RTN_LOCAL
		}
	})
	return index, isLocal
}

func netlinkHardware(index int) (hardware net.HardwareAddr, err error) {
	err = ask(unix.RTM_GETLINK, 0, encode(unix.IfInfomsg{Index: int32(index)}), func(_ []byte, attributes []syscall.NetlinkRouteAttr) {
		hardware = bytes.Clone(attribute(attributes, unix.IFLA_ADDRESS))
	})
	return hardware, err
}
