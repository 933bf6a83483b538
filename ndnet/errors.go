package ndnet

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/netdirect-go/netdirect/nd"
)

var (
	errClosed     = &nd.Error{Status: nd.InvalidHandle, Err: net.ErrClosed}
	errDeadline   = &nd.Error{Status: nd.IOTimeout, Err: os.ErrDeadlineExceeded}
	errFinished   = &nd.Error{Status: nd.ConnectionDisconnected, Detail: "this side has called CloseWrite"}
	errPeerClosed = &nd.Error{Status: nd.ConnectionDisconnected, Detail: "the peer has closed the connection"}
	errPeerGone   = &nd.Error{Status: nd.ConnectionAborted, Detail: "the peer went away without Close"}
)

func newError(status nd.Status, format string, args ...any) error {
	return &nd.Error{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func violation(format string, args ...any) error {
	return newError(nd.ConnectionAborted, "the peer broke the ndnet protocol: "+format, args...)
}

// A lostError is that of a connection that has ended without the peer's Close.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

func lost(cause error) error {
	if cause == nil || nd.StatusOf(cause) == nd.ConnectionDisconnected {
		cause = errPeerGone
	}
	return lostError{cause}
}

// systemCalls names the call in which TCP would fail.
var systemCalls = map[string]string{"dial": "connect", "listen": "bind", "accept": "accept", "read": "read", "write": "write"}

var errnos = map[nd.Status]syscall.Errno{
	nd.ConnectionRefused:      syscall.ECONNREFUSED,
	nd.ConnectionAborted:      syscall.ECONNRESET,
	nd.ConnectionDisconnected: syscall.EPIPE,
	nd.SharingViolation:       syscall.EADDRINUSE,
	nd.InvalidAddress:         syscall.EADDRNOTAVAIL,
	nd.NetworkUnreachable:     syscall.ENETUNREACH,
	nd.HostUnreachable:        syscall.EHOSTUNREACH,
	nd.IOTimeout:              syscall.ETIMEDOUT,
}

// opError is the form in which every error but io.EOF leaves the package.
func opError(op string, source, address net.Addr, err error) error {
	e := netError{error: err}
	errno, isKnown := errnos[nd.StatusOf(err)]
	if !isKnown && e.isLost() {
		errno, isKnown = syscall.ECONNRESET, true
	}
	var timeout interface{ Timeout() bool } // as have the errors of deadlines, contexts, names and the system
	if isKnown && (!errors.As(errors.Unwrap(err), &timeout) || errors.As(err, new(syscall.Errno)) || e.isLost()) {
		e.system = &os.SyscallError{Syscall: systemCalls[op], Err: errno}
	}
	return &net.OpError{Op: op, Net: "tcp", Source: source, Addr: address, Err: e}
}

// A netError gives an error of the SDK the traits that users of net look for.
type netError struct {
	error
	system *os.SyscallError // what TCP would report; nil if error has that itself
}

// Error ends as TCP's text does.
func (e netError) Error() string {
	text := e.error.Error()
	if e.system == nil || strings.HasSuffix(text, e.system.Error()) {
		return text
	}
	return text + ": " + e.system.Error()
}

func (e netError) Unwrap() []error {
	if e.system == nil {
		return []error{e.error}
	}
	return []error{e.system, e.error}
}

func (e netError) isLost() bool { return errors.As(e.error, new(lostError)) }

// Is has a connection that timed out count as reset too.
func (e netError) Is(target error) bool { return target == syscall.ECONNRESET && e.isLost() }

func (e netError) Timeout() bool { return nd.StatusOf(e.error) == nd.IOTimeout }

// Temporary tells crypto/tls that a connection has outlived the error.
func (e netError) Temporary() bool { return errors.Is(e.error, os.ErrDeadlineExceeded) }
