package ndnet

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// systemCalls names the call in which TCP would fail.
var systemCalls = map[string]string{"dial": "connectex", "listen": "bind", "accept": "acceptex", "read": "wsarecv", "write": "wsasend"}

// Sockets never return the numbers that package syscall has made up for Windows.
var socketErrnos = map[syscall.Errno]syscall.Errno{
	syscall.ECONNREFUSED:  windows.WSAECONNREFUSED,
	syscall.ECONNRESET:    windows.WSAECONNRESET,
	syscall.EPIPE:         windows.WSAECONNABORTED,
	syscall.EADDRINUSE:    windows.WSAEADDRINUSE,
	syscall.EADDRNOTAVAIL: windows.WSAEADDRNOTAVAIL,
	syscall.ENETUNREACH:   windows.WSAENETUNREACH,
	syscall.EHOSTUNREACH:  windows.WSAEHOSTUNREACH,
	syscall.ETIMEDOUT:     windows.WSAETIMEDOUT,
}

func nativeErrno(errno syscall.Errno) syscall.Errno { return socketErrnos[errno] }
