package listen

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/windows"
)

// peek waits as a Read does, and returns up to size bytes without taking them from
// c. At the end of the stream it returns none.
func peek(c *net.TCPConn, size int) (string, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return "", err
	}
	buffer, n, readable := make([]byte, size), uint32(0), false
	if waitErr := raw.Read(func(fd uintptr) bool {
		if !readable { // The socket blocks, so package net must do the waiting.
			readable = true
			return false
		}
		flags := uint32(windows.MSG_PEEK)
		err = windows.WSARecv(windows.Handle(fd), &windows.WSABuf{Len: uint32(size), Buf: &buffer[0]}, 1, &n, &flags, nil, nil)
		return true
	}); waitErr != nil {
		return "", errors.Unwrap(waitErr)
	}
	return string(buffer[:n]), os.NewSyscallError("wsarecv", err)
}
