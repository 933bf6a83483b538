package ndnet

import (
	"cmp"
	"context"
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

func isLost(err error) bool { return errors.As(err, new(lostError)) }

func lost(cause error) error {
	if cause == nil || nd.StatusOf(cause) == nd.ConnectionDisconnected {
		cause = errPeerGone
	}
	return lostError{cause}
}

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
	e := netError{error: err, errno: errnoOf(err)}
	if e.errno != 0 {
		e.system = &os.SyscallError{Syscall: systemCalls[op], Err: nativeErrno(e.errno)}
	}
	return &net.OpError{Op: op, Net: "tcp", Source: source, Addr: address, Err: e}
}

// errnoOf returns the number that TCP would fail with, or 0 if that would not be the system's error.
func errnoOf(err error) syscall.Errno {
	switch errno := errnos[nd.StatusOf(err)]; {
	case isLost(err):
		return cmp.Or(errno, syscall.ECONNRESET)
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded),
		errors.As(err, new(*net.DNSError)), errors.As(err, new(*net.AddrError)):
		return 0
	default:
		return errno
	}
}

// A netError gives an error of the SDK the traits that users of net look for.
type netError struct {
	error
	errno  syscall.Errno    // as package syscall has it on every system, or 0
	system *os.SyscallError // with this system's own number for that, or nil
}

// Error ends as TCP's text does, since many programs go by that.
func (e netError) Error() string {
	var ending string
	switch {
	case errors.Is(e.error, errClosed):
		return net.ErrClosed.Error()
	case errors.Is(e.error, errDeadline):
		return os.ErrDeadlineExceeded.Error()
	case e.system != nil:
		ending = e.system.Error()
	case errors.Is(e.error, context.DeadlineExceeded):
		ending = os.ErrDeadlineExceeded.Error()
	}
	if text := e.error.Error(); !strings.HasSuffix(text, ending) {
		return text + ": " + ending
	}
	return e.error.Error()
}

func (e netError) Unwrap() []error {
	if e.system == nil {
		return []error{e.error}
	}
	return []error{e.system, e.error}
}

// Is has a connection that timed out count as reset too.
func (e netError) Is(target error) bool {
	return e.errno != 0 && target == e.errno || target == syscall.ECONNRESET && isLost(e.error)
}

func (e netError) Timeout() bool { return nd.StatusOf(e.error) == nd.IOTimeout }

// Temporary tells crypto/tls that a connection has outlived the error.
func (e netError) Temporary() bool {
	return errors.Is(e.error, os.ErrDeadlineExceeded) || errors.Is(e.error, context.DeadlineExceeded)
}
