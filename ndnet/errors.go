package ndnet

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/netdirect-go/netdirect/nd"
)

var (
	errClosed     = &nd.Error{Status: nd.InvalidHandle, Err: net.ErrClosed}
	errDeadline   = &nd.Error{Status: nd.IOTimeout, Err: os.ErrDeadlineExceeded}
	errFinished   = &nd.Error{Status: nd.ConnectionDisconnected, Detail: "this side has called CloseWrite", Err: syscall.EPIPE}
	errPeerClosed = &nd.Error{Status: nd.ConnectionDisconnected, Detail: "the peer has closed the connection", Err: syscall.EPIPE}
)

func newError(status nd.Status, format string, args ...any) error {
	return &nd.Error{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func violation(format string, args ...any) error {
	return newError(nd.ConnectionAborted, "the peer broke the ndnet protocol: "+format, args...)
}

// lost explains a connection that ended, for a cause, without the peer's Close.
func lost(cause error) error {
	if cause == nil || nd.StatusOf(cause) == nd.ConnectionDisconnected {
		return &nd.Error{Status: nd.ConnectionAborted, Detail: "the peer went away without Close", Err: syscall.ECONNRESET}
	}
	return fmt.Errorf("%w: %w", cause, syscall.ECONNRESET)
}

// opError is the form in which every error but io.EOF leaves the package.
func opError(op string, source, address net.Addr, err error) error {
	return &net.OpError{Op: op, Net: "ndnet", Source: source, Addr: address, Err: netError{err}}
}

// A netError gives an error of the SDK the traits that users of net look for.
type netError struct{ error }

var errnos = map[nd.Status]syscall.Errno{
	nd.ConnectionRefused:  syscall.ECONNREFUSED,
	nd.ConnectionAborted:  syscall.ECONNRESET,
	nd.SharingViolation:   syscall.EADDRINUSE,
	nd.InvalidAddress:     syscall.EADDRNOTAVAIL,
	nd.NetworkUnreachable: syscall.ENETUNREACH,
	nd.HostUnreachable:    syscall.EHOSTUNREACH,
	nd.IOTimeout:          syscall.ETIMEDOUT,
}

func (e netError) Unwrap() error { return e.error }

func (e netError) Is(target error) bool {
	errno, ok := errnos[nd.StatusOf(e.error)]
	return ok && target == errno && !e.Temporary()
}

func (e netError) Timeout() bool { return nd.StatusOf(e.error) == nd.IOTimeout }

// Temporary tells crypto/tls that a connection has outlived the error.
func (e netError) Temporary() bool { return errors.Is(e.error, os.ErrDeadlineExceeded) }
