package nd

import (
	"errors"
	"strings"
)

// An Error is a failure of the SDK. With errors.Is it matches its own Status
// and its cause. If the cause has another status, errors.Is matches both, and
// [StatusOf] returns the Error's own.
type Error struct {
	Op     string // the call that failed, such as "Connect"
	Status Status
	Detail string // what was wrong, against which limit, and the remedy if one is known
	Err    error  // the cause, such as an errno or a context's error; may be nil
}

// Error returns one line that ends with the name of the status.
func (e *Error) Error() string {
	if e == nil {
		return "<nil>"
	}
	parts := make([]string, 0, 3)
	if e.Op != "" {
		parts = append(parts, e.Op)
	}
	if e.Detail != "" {
		parts = append(parts, e.Detail)
	}
	if e.Err != nil {
		parts = append(parts, e.Err.Error())
	}
	if len(parts) == 0 {
		return e.Status.String()
	}
	status := " (" + e.Status.String() + ")"
	return strings.TrimSuffix(strings.Join(parts, ": "), status) + status // the cause may end with it too
}

// Is reports whether target is e's status.
func (e *Error) Is(target error) bool { return e != nil && target == e.Status }

// As lets errors.As extract the status.
func (e *Error) As(target any) bool {
	status, ok := target.(*Status)
	if !ok || e == nil {
		return false
	}
	*status = e.Status
	return true
}

// Timeout reports whether the status is IOTimeout, for os.IsTimeout and the like.
func (e *Error) Timeout() bool { return e != nil && e.Status == IOTimeout }

// Unwrap returns the cause.
func (e *Error) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}

// StatusOf returns the status of an error from the SDK, wrapped or not. It is
// Success for nil, and Unsuccessful for an error from elsewhere.
func StatusOf(err error) Status {
	switch err := err.(type) { //nolint:errorlint // spares the data path the allocation of errors.As
	case nil:
		return Success
	case Status:
		return err
	case *Error:
		if err != nil {
			return err.Status
		}
	}
	status := Unsuccessful
	errors.As(err, &status)
	return status
}

// errNil is the error of op on a nil pointer.
func errNil(op, object string) error {
	return &Error{Op: op, Status: InvalidHandle, Detail: "the " + object + " is nil"}
}
