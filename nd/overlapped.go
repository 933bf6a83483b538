package nd

import (
	"context"
	"errors"

	"github.com/netdirect-go/netdirect/internal/base/async"
)

// An Overlapped tracks one call of an Async method, as OVERLAPPED does on
// Windows. The zero value is ready to use. It serves one call at a time, may be
// reused once that has completed, and must not be copied.
//
// An Async method that returns [Pending] completes the Overlapped exactly once,
// possibly before it returns. Any other return is final, and nothing is queued
// to Port. Pending is an error value, so test for it before testing for nil.
type Overlapped struct {
	// Context is the caller's own, to recognise the call when it completes.
	Context any
	// Port, if not nil, receives the Overlapped when it completes.
	Port *CompletionPort

	call
}

type call = async.Call

// Done returns a channel that is closed once the current call has completed.
// Ask again for each call.
func (o *Overlapped) Done() <-chan struct{} {
	if o == nil {
		return async.Done(new(call))
	}
	return async.Done(&o.call)
}

// Err returns [Pending] while the call is under way, and then its outcome.
func (o *Overlapped) Err() error {
	if o == nil {
		return errNil("Err", "Overlapped")
	}
	if done, err := async.Outcome(&o.call); done {
		return err
	}
	return Pending
}

// Wait returns the call's outcome once it has completed. If ctx ends first,
// the call stays under way; CancelOverlappedRequests ends it.
func (o *Overlapped) Wait(ctx context.Context) error {
	if o == nil {
		return errNil("Wait", "Overlapped")
	}
	select {
	case <-o.Done():
	case <-ctx.Done():
	}
	if done, err := async.Outcome(&o.call); done {
		return err
	}
	return interrupted(ctx, "Wait")
}

// interrupted is the error of a wait that its context ended.
func interrupted(ctx context.Context, op string) error {
	status := Canceled
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		status = IOTimeout
	}
	return &Error{Op: op, Status: status, Err: ctx.Err()}
}
