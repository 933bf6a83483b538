//go:build unix

package ndnet

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
)

// socketStatus gives the errors of sockets the statuses that the providers give them.
var socketStatus = map[syscall.Errno]nd.Status{
	unix.ECONNREFUSED: nd.ConnectionRefused,
	unix.ECONNRESET:   nd.ConnectionAborted,
	unix.EADDRINUSE:   nd.SharingViolation,
	unix.ENETUNREACH:  nd.NetworkUnreachable,
	unix.EHOSTUNREACH: nd.HostUnreachable,
	unix.EACCES:       nd.AccessViolation,
	unix.EPERM:        nd.AccessViolation,
	unix.EMFILE:       nd.InsufficientResources,
	unix.ENFILE:       nd.InsufficientResources,
	unix.ENOBUFS:      nd.InsufficientResources,
	unix.ENOMEM:       nd.NoMemory,
}

// peek waits as a Read does, and returns up to size bytes without taking them from
// c. At the end of the stream it returns none.
func peek(c *net.TCPConn, size int) (string, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return "", err
	}
	buffer, n := make([]byte, size), 0
	if waitErr := raw.Read(func(fd uintptr) bool {
		n, _, err = unix.Recvfrom(int(fd), buffer, unix.MSG_PEEK)
		return !errors.Is(err, unix.EAGAIN)
	}); waitErr != nil {
		return "", errors.Unwrap(waitErr)
	}
	return string(buffer[:max(n, 0)]), os.NewSyscallError("recvfrom", err)
}
