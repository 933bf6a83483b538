package overlapped

import (
	"context"
	"sync"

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

// Blame returns the reason why a task was canceled in place of the error that
// this caused, and otherwise err.
func Blame(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Go finishes ov with the outcome of work.
func (t *Tasks) Go(op string, ov *nd.Overlapped, work func(context.Context) error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	done := make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[*nd.Overlapped]task{}
	}
	t.running[ov] = task{cancel, done}
	go func() {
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
	}()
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

// Withdraw is Cancel for the task of ov alone, if there is one.
func (t *Tasks) Withdraw(ov *nd.Overlapped, reason error) {
	t.mu.Lock()
	running, found := t.running[ov]
	t.mu.Unlock()
	if found {
		running.cancel(reason)
		<-running.done
	}
}
