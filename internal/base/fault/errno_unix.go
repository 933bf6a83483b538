//go:build unix

package fault

import (
	"syscall"

	"github.com/netdirect-go/netdirect/nd"
)

var errnoStatus = map[syscall.Errno]nd.Status{
	syscall.ECONNREFUSED:  nd.ConnectionRefused,
	syscall.ECONNRESET:    nd.ConnectionAborted,
	syscall.ECONNABORTED:  nd.ConnectionAborted,
	syscall.EPIPE:         nd.ConnectionAborted,
	syscall.ETIMEDOUT:     nd.IOTimeout,
	syscall.ENETUNREACH:   nd.NetworkUnreachable,
	syscall.ENETDOWN:      nd.NetworkUnreachable,
	syscall.EHOSTUNREACH:  nd.HostUnreachable,
	syscall.EHOSTDOWN:     nd.HostUnreachable,
	syscall.EADDRINUSE:    nd.SharingViolation,
	syscall.EADDRNOTAVAIL: nd.InvalidAddress,
	syscall.EAFNOSUPPORT:  nd.InvalidAddress,
	syscall.EINVAL:        nd.InvalidAddress,
	syscall.EACCES:        nd.AccessViolation,
	syscall.EPERM:         nd.AccessViolation,
	syscall.EFAULT:        nd.AccessViolation,
	syscall.EMFILE:        nd.InsufficientResources,
	syscall.ENFILE:        nd.InsufficientResources,
	syscall.ENOBUFS:       nd.InsufficientResources,
	syscall.ENOSPC:        nd.InsufficientResources,
	syscall.ENOMEM:        nd.NoMemory,
}
