package provider

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/nd"
)

// An overlappedObject has the methods of IND2Overlapped.
type overlappedObject interface {
	CancelOverlappedRequests() error
	GetOverlappedResult(ov *windows.Overlapped, wait int32) error
}

// A canceler is an object of the SDK that has Async methods.
type canceler interface {
	CancelOverlappedRequests() error
	Close() error
}

// An overlapped is the part of an object that is IND2Overlapped.
type overlapped[T canceler] struct {
	unknown
	inner T
	calls
}

// open attaches the object to an overlapped file, and then creates the SDK's object.
func (o *overlapped[T]) open(handle windows.Handle, makeInner func() (T, error)) (err error) {
	if o.file, err = openFile(handle); err != nil {
		return err
	}
	if o.inner, err = makeInner(); err != nil {
		o.file.Close()
	}
	return err
}

// CancelOverlappedRequests returns once the program has been told of each call.
func (o *overlapped[T]) CancelOverlappedRequests() error {
	return o.end(o.inner.CancelOverlappedRequests)
}

// Close touches no OVERLAPPED after it returns.
func (o *overlapped[T]) Close() error {
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	return errors.Join(o.end(o.inner.Close), o.file.Close())
}

// calls are the overlapped calls of one object.
type calls struct {
	file file

	mu      sync.Mutex // guards the rest, and is held while a call starts
	pending map[*call]struct{}
	closed  bool
}

// A call lasts from its start until the program has been told of its end.
type call struct {
	inner     nd.Overlapped
	owner     *calls
	ov        *windows.Overlapped
	event     windows.Handle // the call's own, since the program may close its handle
	finish    finisher
	delivered chan struct{}
}

// A finisher converts the SDK's outcome of a pending call into the one that the program gets.
// It runs with the mutex of the calls held.
type finisher func(nd.Status) nd.Status

func unchanged(status nd.Status) nd.Status { return status }

// latest holds the pending *call of each *windows.Overlapped. It is shared, since
// programs ask one object for the result of another's call.
var latest sync.Map

// completed returns the port from which one goroutine delivers calls, in the
// order in which they ended.
var completed = sync.OnceValue(func() *nd.CompletionPort {
	port := new(nd.CompletionPort)
	go func() {
		for {
			ended, _ := port.Wait(context.Background()) // The port is never closed.
			c := ended.Context.(*call)
			logFailure(ended.Err())
			c.deliver(nd.StatusOf(ended.Err()))
		}
	}()
	return port
})

// start makes a call with begin, which is an Async method of the SDK.
func (s *calls) start(ov *windows.Overlapped, begin func(*nd.Overlapped) error) error {
	_, err := s.add(ov, begin, unchanged)
	return err
}

// run does work synchronously. It still reports a success as Pending and completes ov, because
// programs that were written for cards wait for that.
func (s *calls) run(ov *windows.Overlapped, work func() error) error {
	c, err := s.add(ov, func(*nd.Overlapped) error { return cmp.Or(work(), error(nd.Pending)) }, unchanged)
	if c != nil {
		c.deliver(nd.Success)
	}
	return err
}

// add returns a call and Pending, or nil and the final outcome of begin.
func (s *calls) add(ov *windows.Overlapped, begin func(*nd.Overlapped) error, finish finisher) (started *call, err error) {
	if ov == nil {
		return nil, refusal(nd.InvalidParameter, "the OVERLAPPED is null")
	}
	c := &call{owner: s, ov: ov, finish: finish, delivered: make(chan struct{})}
	c.inner.Context, c.inner.Port = c, completed()
	if c.event, err = retainEvent(ov.HEvent); err != nil {
		return nil, err
	}
	defer func() {
		if started == nil {
			releaseEvent(c.event)
		}
	}()
	ov.InternalHigh = 0

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, refusal(nd.InvalidHandle, "the object has been released")
	}
	err = begin(&c.inner)
	status := nd.StatusOf(err)
	setStatus(ov, status)
	if status != nd.Pending {
		return nil, err
	}
	if s.pending == nil {
		s.pending = map[*call]struct{}{}
	}
	s.pending[c] = struct{}{}
	latest.Store(ov, c)
	return c, nd.Pending
}

// deliver tells the program that c has ended.
func (c *call) deliver(status nd.Status) {
	s := c.owner
	s.mu.Lock() // waits until c has started
	defer s.mu.Unlock()
	_ = enter(func() error { return s.file.complete(c.ov, c.event, c.finish(status)) })
	releaseEvent(c.event)
	latest.CompareAndDelete(c.ov, c)
	delete(s.pending, c)
	close(c.delivered)
}

// end runs cancel, which ends every pending call, and awaits their delivery.
func (s *calls) end(cancel func() error) error {
	s.mu.Lock()
	pending := slices.Collect(maps.Keys(s.pending))
	s.mu.Unlock()
	err := cancel()
	for _, c := range pending {
		<-c.delivered
	}
	return err
}

// GetOverlappedResult reports an outcome only once its event is set and its packet
// queued, so that neither can be taken for that of ov's next call.
func (s *calls) GetOverlappedResult(ov *windows.Overlapped, wait int32) error {
	if ov == nil {
		return refusal(nd.InvalidParameter, "the OVERLAPPED is null")
	}
	if c, ok := latest.Load(ov); ok {
		if wait == 0 && statusOf(ov) == nd.Pending {
			return nd.Pending
		}
		<-c.(*call).delivered
	}
	return statusOf(ov)
}
