package overlapped

import (
	"context"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/nd"
)

// Tasks holds calls that each have work to do on a goroutine. The zero value is
// ready to use, and it is safe for concurrent use.
type Tasks struct {
	mu      sync.Mutex
	running []*task
}

type task struct {
	ov     *nd.Overlapped
	cancel context.CancelCauseFunc
	done   chan struct{}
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
	self := &task{ov, cancel, make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = append(t.running, self)
	go func() {
		err := work(ctx)
		cancel(nil)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.running = slices.DeleteFunc(t.running, func(other *task) bool { return other == self })
		Finish(op, ov, err)
		close(self.done)
	}()
}

// Interrupt cancels every task without waiting, so any lock may be held.
func (t *Tasks) Interrupt(reason error) { t.cancel(nil, reason) }

// Cancel cancels every task and waits until their calls have completed.
func (t *Tasks) Cancel(reason error) { t.Withdraw(nil, reason) }

// Withdraw is Cancel for the task of ov alone.
func (t *Tasks) Withdraw(ov *nd.Overlapped, reason error) {
	for _, done := range t.cancel(ov, reason) {
		<-done
	}
}

func (t *Tasks) cancel(only *nd.Overlapped, reason error) (done []chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, running := range t.running {
		if only == nil || running.ov == only {
			running.cancel(reason)
			done = append(done, running.done)
		}
	}
	return done
}
