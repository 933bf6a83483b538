package fault

import (
	"errors"
	"os"
	"syscall"

	"github.com/netdirect-go/netdirect/nd"
)

// System explains the failure of a socket or file call: what could not be done,
// the bare errno, and the remedy if there is one.
func System(err error, what string) error {
	status := SystemStatus(err)
	var errno syscall.Errno
	if errors.As(err, &errno) {
		err = errno
	}
	if errno == syscall.EMFILE {
		what += " (raise the limit on open files with `ulimit -n`)"
	}
	return &nd.Error{Status: status, Detail: what, Err: err}
}

// SystemStatus returns the status for the failure of a socket or file call.
func SystemStatus(err error) nd.Status {
	var errno syscall.Errno
	if errors.As(err, &errno) {
		if status, ok := errnoStatus[errno]; ok {
			return status
		}
	}
	if os.IsTimeout(err) {
		return nd.IOTimeout
	}
	return nd.Unsuccessful
}
