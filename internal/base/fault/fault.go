// Package fault builds the SDK's errors.
package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/netdirect-go/netdirect/nd"
)

// New returns an error without an operation, which [In] adds.
func New(status nd.Status, format string, args ...any) error {
	return Wrap(nil, status, format, args...)
}

// Wrap is New with a cause, which must not have a status of its own.
func Wrap(cause error, status nd.Status, format string, args ...any) error {
	return &nd.Error{Status: status, Detail: fmt.Sprintf(format, args...), Err: cause}
}

// In names op as the operation that failed with err. It passes on nil and
// nd.Pending unchanged.
func In(op string, err error) error {
	if nd.StatusOf(err) == nd.Pending || err == nil {
		return err
	}
	named := parts(err)
	named.Op = op
	return &named
}

// As returns err's explanation after a prefix and under another status.
func As(status nd.Status, prefix string, err error) error {
	e := parts(err)
	if e.Detail != "" {
		prefix += ": " + e.Detail
	}
	return &nd.Error{Status: status, Detail: prefix, Err: e.Err}
}

// About puts a prefix before err's explanation.
func About(prefix string, err error) error { return As(nd.StatusOf(err), prefix, err) }

// Explanation returns err's text without its status.
func Explanation(err error) string {
	var e *nd.Error
	if !errors.As(err, &e) {
		return err.Error()
	}
	return strings.TrimSuffix(e.Error(), " ("+e.Status.String()+")")
}

func parts(err error) nd.Error {
	switch e := err.(type) { //nolint:errorlint // a wrapper's own text must survive
	case *nd.Error:
		return *e
	case nd.Status:
		return nd.Error{Status: e}
	}
	return nd.Error{Status: nd.StatusOf(err), Err: err}
}

// Interrupted is the error of a wait that ctx ended. It matches ctx's error too.
func Interrupted(ctx context.Context) error {
	status := nd.Canceled
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		status = nd.IOTimeout
	}
	return &nd.Error{Status: status, Err: ctx.Err()}
}

// Closed is the error of a call on an object that was closed before the call.
func Closed(object string) error { return New(nd.InvalidHandle, "the %s is closed", object) }

// Missing is the error of op on an object that is nil or a zero value.
func Missing(op, object string) error {
	return In(op, New(nd.InvalidHandle, "the %s is nil or a zero value; use one that the SDK has returned without an error", object))
}

// Closing is the error of a wait on an object that was closed meanwhile.
func Closing(object string) error { return New(nd.Canceled, "the %s was closed", object) }

// Range returns an error unless the named value lies in [low, high].
func Range(status nd.Status, name string, value, low, high int) error {
	switch {
	case value < low:
		return New(status, "%s is %d, below the minimum of %d", name, value, low)
	case value > high:
		return New(status, "%s is %d, above the adapter's limit of %d", name, value, high)
	}
	return nil
}

// Foreign is the error for an argument that must be an object of the same adapter.
func Foreign(status nd.Status, name string) error {
	return New(status, "%s is nil, or belongs to another adapter", name)
}
