package ndnet

import (
	"context"
	"time"
)

// A quota is a semaphore that bounds how many clients a listener has at one stage.
type quota chan struct{}

// acquire waits for a place, and fails if ctx ends first.
func (q quota) acquire(ctx context.Context) bool {
	select {
	case q <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (q quota) release() { <-q }

// awaitClient runs a step that depends on a client, for the holder of a place. If
// that takes longer than grace, the place goes to others meanwhile. So a slow client
// neither holds them up nor is cut off. The place is still held if the result is true.
func (q quota) awaitClient(ctx context.Context, grace time.Duration, step func() bool) bool {
	timer := time.AfterFunc(grace, q.release)
	succeeded := step()
	switch held := timer.Stop(); {
	case held && !succeeded:
		q.release()
	case !held && succeeded:
		return q.acquire(ctx)
	}
	return succeeded
}
