package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// A watchdog ends a run with a foreign peer that has stalled. Ends with different
// schedules watch different bytes, and nothing in Microsoft's protocol would tell them.
type watchdog struct {
	idleSeconds atomic.Int64
}

// feed reports progress. It is no more than a load for all but one call a second.
func (w *watchdog) feed() {
	if w.idleSeconds.Load() != 0 {
		w.idleSeconds.Store(0)
	}
}

// watch returns a context that ends if feed is not called for several seconds,
// and longer where messages are large.
func (w *watchdog) watch(ctx context.Context, largestSize int) (watched context.Context, stop func()) {
	patience := int64(5 + largestSize>>20)
	w.idleSeconds.Store(0)
	watched, cancel := context.WithCancelCause(ctx)
	go func() {
		for w.idleSeconds.Add(1) <= patience {
			select {
			case <-watched.Done():
				return
			case <-time.After(time.Second):
			}
		}
		cancel(cli.Errorf(nd.IOTimeout, "the peer wrote nothing for %d seconds; give both ends the same schedule", patience))
	}()
	return watched, func() { cancel(nil) }
}
