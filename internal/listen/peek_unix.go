//go:build unix

package listen

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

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
