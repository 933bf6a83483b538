package fault

import (
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/nd"
)

var errnoStatus = map[syscall.Errno]nd.Status{
	windows.WSAECONNREFUSED:          nd.ConnectionRefused,
	windows.ERROR_CONNECTION_REFUSED: nd.ConnectionRefused,
	windows.WSAECONNRESET:            nd.ConnectionAborted,
	windows.WSAECONNABORTED:          nd.ConnectionAborted,
	windows.ERROR_NETNAME_DELETED:    nd.ConnectionAborted,
	windows.WSAETIMEDOUT:             nd.IOTimeout,
	windows.WSAENETRESET:             nd.IOTimeout,
	windows.WSAENETUNREACH:           nd.NetworkUnreachable,
	windows.WSAENETDOWN:              nd.NetworkUnreachable,
	windows.WSAEHOSTUNREACH:          nd.HostUnreachable,
	windows.WSAEADDRINUSE:            nd.SharingViolation,
	windows.WSAEACCES:                nd.SharingViolation, // a port that Windows reserves
	windows.WSAEADDRNOTAVAIL:         nd.InvalidAddress,
	windows.WSAEAFNOSUPPORT:          nd.InvalidAddress,
	windows.WSAEMFILE:                nd.InsufficientResources,
	windows.WSAENOBUFS:               nd.InsufficientResources,
}
