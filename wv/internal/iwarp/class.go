package iwarp

import (
	"cmp"
	"net"
	"net/netip"
	"syscall"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
)

// classify sets the traffic class, unless it is 0, of a socket in the family of
// address. TCP keeps the two lowest bits for its own congestion notices.
func classify(raw syscall.RawConn, address netip.Addr, class int) error {
	if class == 0 {
		return nil
	}
	var refusal error
	err := raw.Control(func(fd uintptr) { refusal = setTrafficClass(fd, address.Unmap().Is4(), class) })
	if err = cmp.Or(err, refusal); err != nil {
		return fault.Wrap(err, nd.NotSupported, "cannot give a socket the traffic class %d; leave it at 0", class)
	}
	return nil
}

func classifyConn(conn net.Conn, class int) error {
	if class == 0 {
		return nil
	}
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return fault.System(err, "cannot use the TCP connection")
	}
	return classify(raw, netif.AddrPort(conn.LocalAddr()).Addr(), class)
}
