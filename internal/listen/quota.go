package listen

import (
	"context"
	"time"
)

// A Quota is a semaphore that bounds how many clients a listener has at one stage.
type Quota chan struct{}

// Acquire waits for a place, and fails if ctx ends first.
func (q Quota) Acquire(ctx context.Context) bool {
	select {
	case q <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// TryAcquire takes a place if one is free.
func (q Quota) TryAcquire() bool {
	select {
	case q <- struct{}{}:
		return true
	default:
		return false
	}
}

// Release gives a place back.
func (q Quota) Release() { <-q }

// AwaitClient runs a step that depends on a client, for the holder of a place. If
// that takes longer than grace, the place goes to others meanwhile. So a slow client
// neither holds them up nor is cut off. The place is still held if the result is true.
func (q Quota) AwaitClient(ctx context.Context, grace time.Duration, step func() bool) bool {
	timer := time.AfterFunc(grace, q.Release)
	succeeded := step()
	switch held := timer.Stop(); {
	case held && !succeeded:
		q.Release()
	case !held && succeeded:
		return q.Acquire(ctx)
	}
	return succeeded
}
