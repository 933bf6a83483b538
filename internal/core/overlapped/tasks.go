package overlapped

import (
	"context"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/async"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// Tasks holds calls that each have work to do on a goroutine. The zero value is
// ready to use, and it is safe for concurrent use.
type Tasks struct {
	mu      sync.Mutex // guards running
	running map[*nd.Overlapped]task
}

type task struct {
	cancel context.CancelCauseFunc
	done   chan struct{} // closed once the call has completed
}

// Blame returns the cause of ctx's cancellation if that is why a task failed, and otherwise
// err.
func Blame(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Go finishes ov with the outcome of work. A blocking call does that work on the caller's
// goroutine, so that sockets are made in the network namespace of that thread.
func (t *Tasks) Go(op string, ov *nd.Overlapped, work func(context.Context) error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	done := make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[*nd.Overlapped]task{}
	}
	t.running[ov] = task{cancel, done}
	run := func() {
		err := work(ctx)
		cancel(nil)
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.running, ov)
		if len(t.running) == 0 {
			t.running = nil // An idle owner keeps no memory for tasks.
		}
		Finish(op, ov, err)
		close(done)
	}
	if owner := async.OwnerOf(async.Of(ov)); owner == nil {
		go run()
	} else {
		owner.Work = func(call context.Context) {
			defer context.AfterFunc(call, func() { cancel(fault.Interrupted(call)) })()
			run()
		}
	}
}

// Interrupt cancels every task without waiting, so any lock may be held.
func (t *Tasks) Interrupt(reason error) { t.interrupt(reason) }

// Cancel cancels every task and waits until their calls have completed.
func (t *Tasks) Cancel(reason error) {
	for _, done := range t.interrupt(reason) {
		<-done
	}
}

func (t *Tasks) interrupt(reason error) (done []chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, running := range t.running {
		running.cancel(reason)
		done = append(done, running.done)
	}
	return done
}
