package ndnet

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/nd"
)

// socketStatus gives the errors of sockets the statuses that the providers give them.
var socketStatus = map[syscall.Errno]nd.Status{
	windows.WSAECONNREFUSED:          nd.ConnectionRefused,
	windows.ERROR_CONNECTION_REFUSED: nd.ConnectionRefused,
	windows.WSAECONNRESET:            nd.ConnectionAborted,
	windows.WSAEADDRINUSE:            nd.SharingViolation,
	windows.WSAEACCES:                nd.SharingViolation, // a port that Windows reserves
	windows.WSAENETUNREACH:           nd.NetworkUnreachable,
	windows.WSAEHOSTUNREACH:          nd.HostUnreachable,
	windows.WSAETIMEDOUT:             nd.IOTimeout,
	windows.WSAEMFILE:                nd.InsufficientResources,
	windows.WSAENOBUFS:               nd.InsufficientResources,
}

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
