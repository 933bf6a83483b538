// Package overlapped keeps an object's overlapped calls from their start to their
// completion. A blocking call is an overlapped one that is awaited.
package overlapped

import (
	"context"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/async"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// ErrCanceled completes the calls that CancelOverlappedRequests ends.
var ErrCanceled = fault.New(nd.Canceled, "CancelOverlappedRequests was called")

// Start runs begin, which either refuses the call or arranges for one Finish
// of ov, and returns the refusal or nd.Pending.
func Start(op string, ov *nd.Overlapped, begin func() error) error {
	if ov == nil {
		return fault.In(op, fault.New(nd.InvalidParameter, "the Overlapped is nil"))
	}
	if !async.Begin(async.Of(ov)) {
		return fault.In(op, fault.New(nd.InvalidParameter, "the Overlapped still serves an earlier call"))
	}
	if err := begin(); err != nil {
		err = fault.In(op, err)
		async.Finish(async.Of(ov), err)
		return err
	}
	return nd.Pending
}

// Refuse is Start for a call that fails with err.
func Refuse(op string, ov *nd.Overlapped, err error) error {
	return Start(op, ov, func() error { return err })
}

// Finish completes ov. It never blocks, so any lock may be held.
func Finish(op string, ov *nd.Overlapped, err error) {
	port := ov.Port // The program may reuse ov once it is finished.
	async.Finish(async.Of(ov), fault.In(op, err))
	if port != nil {
		port.Post(ov)
	}
}

// spare holds the Overlappeds of blocking calls.
var spare = sync.Pool{New: func() any {
	ov := new(nd.Overlapped)
	async.Own(async.Of(ov), new(async.Owner))
	return ov
}}

// Await makes an overlapped call and waits for it. If ctx ends first, withdraw
// must complete the call with the error given, unless it has completed already.
func Await(ctx context.Context, op string, call func(*nd.Overlapped) error, withdraw func(*nd.Overlapped, error)) error {
	if ctx.Err() != nil {
		return fault.In(op, fault.Interrupted(ctx))
	}
	ov, _ := spare.Get().(*nd.Overlapped)
	defer spare.Put(ov)
	finished := async.Signal(async.Of(ov))
	if err := call(ov); nd.StatusOf(err) != nd.Pending {
		<-finished // A refusal finishes ov too.
		return err
	}
	if owner := async.OwnerOf(async.Of(ov)); owner.Work != nil {
		owner.Work(ctx)
		owner.Work = nil
		<-finished
		return ov.Err()
	}
	if ctx.Done() == nil { // A select costs twice as much.
		<-finished
		return ov.Err()
	}
	select {
	case <-finished:
	case <-ctx.Done():
		withdraw(ov, fault.Interrupted(ctx))
		<-finished
	}
	return ov.Err()
}

// Result is GetOverlappedResult.
func Result(ov *nd.Overlapped, wait bool) error {
	switch {
	case ov == nil:
		return fault.In("GetOverlappedResult", fault.New(nd.InvalidParameter, "the Overlapped is nil"))
	case wait:
		return ov.Wait(context.Background())
	}
	return ov.Err()
}
