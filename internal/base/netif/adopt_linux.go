package netif

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
)

// Adopt takes a connection's socket away from Go's poller, and closes conn unless it fails.
func Adopt(conn net.Conn) (fd int, err error) {
	socket, _ := conn.(syscall.Conn)
	raw, err := socket.SyscallConn()
	if err == nil {
		var dupErr error
		if err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) }); err == nil {
			err = dupErr
		}
	}
	if err != nil {
		return -1, fault.System(err, "cannot take over the socket")
	}
	_ = conn.Close()
	return fd, nil
}
