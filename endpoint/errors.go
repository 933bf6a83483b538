package endpoint

import (
	"fmt"

	"github.com/netdirect-go/netdirect/nd"
)

// A RefusedError is the failure of a Dial that the server has rejected with private
// data. Its status is [nd.ConnectionRefused].
type RefusedError struct {
	PrivateData []byte // InfiniBand and RoCE pad it with zeros
	Err         error
}

// Error returns the text of Err, and so leaves out the peer's data.
func (e *RefusedError) Error() string { return fmt.Sprint(e.Unwrap()) }

// Unwrap returns Err.
func (e *RefusedError) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}

func newError(op string, status nd.Status, format string, args ...any) error {
	return &nd.Error{Op: op, Status: status, Detail: fmt.Sprintf(format, args...)}
}

func errMissing(op, object string) error {
	return newError(op, nd.InvalidHandle, "the %s is nil or a zero value; use one that the SDK has returned without an error", object)
}

func errClosed(op, object string) error {
	return newError(op, nd.InvalidHandle, "the %s is closed", object)
}
