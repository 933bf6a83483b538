package overlapped

import (
	"context"
	"errors"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

// startTasks starts a task for each call, which runs until it is canceled.
func startTasks(tasks *Tasks, calls []nd.Overlapped) {
	for i := range calls {
		_ = Start("Test", &calls[i], func() error {
			tasks.Go("Test", &calls[i], func(ctx context.Context) error {
				<-ctx.Done()
				return context.Cause(ctx)
			})
			return nil
		})
	}
}

func TestCancelEndsEveryTask(t *testing.T) {
	var tasks Tasks
	calls := make([]nd.Overlapped, 3)
	expect := func(want nd.Status) {
		t.Helper()
		for i := range calls {
			if err := calls[i].Err(); !errors.Is(err, want) {
				t.Fatalf("call %d has %v, want %v", i, err, want)
			}
		}
	}
	for range 2 { // The calls can be used again.
		startTasks(&tasks, calls)
		expect(nd.Pending)
		tasks.Cancel(ErrCanceled)
		expect(nd.Canceled)
	}
}

func BenchmarkTasks(b *testing.B) {
	var tasks Tasks
	atBothSizes(b, func(_ *testing.B, calls []nd.Overlapped) {
		startTasks(&tasks, calls)
		tasks.Cancel(ErrCanceled)
	})
}
