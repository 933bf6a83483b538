//go:build unix

package iwarp

import "golang.org/x/sys/unix"

func setTrafficClass(fd uintptr, isIPv4 bool, class int) error {
	if isIPv4 {
		return unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_TOS, class)
	}
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_IPV6, unix.IPV6_TCLASS, class)
}
