package transfer

import (
	"context"
	"runtime"

	"github.com/netdirect-go/netdirect/nd"
)

// While a link has batches in flight, exactly one goroutine polls its data connection. That is a
// caller until its own call has finished, or else a goroutine that the link starts.

// offerWork has l take what it can of the queued calls.
func (l *link) offerWork() {
	p := l.peer
	switch {
	case l.isPolled:
		l.fill(false)
	case l.failure == nil && (l.inFlight.len() > 0 || l.nextCall(smallLane) != nil || l.nextCall(bulkLane) != nil):
		l.isPolled = true
		p.engine.running.Go(func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			l.poll(l.open, nil)
		})
	}
}

// poll keeps l busy until it has no more work, ctx has ended, or own has finished. Own may be nil.
// The caller has set isPolled. It releases the lock while it waits.
func (l *link) poll(ctx context.Context, own *call) {
	p := l.peer
	for {
		if l.fill(true); l.failure != nil || l.inFlight.len() == 0 || own != nil && own.isFinished {
			break
		}
		if own != nil && own.queue != nil && len(p.links) > 1 {
			p.dispatch()
		}
		p.mu.Unlock()
		count, err := l.data.queue.Wait(ctx, l.results[:])
		p.mu.Lock()
		if err != nil && ctx.Err() != nil {
			break
		}
		hasWoken := l.takeResults(l.results[:count])
		if err != nil {
			l.fail(err)
		}
		if hasWoken { // Otherwise bulk could keep that caller from a processor for whole time slices.
			p.mu.Unlock()
			runtime.Gosched()
			p.mu.Lock()
		}
	}
	l.isPolled = false
	l.offerWork()
}

// takeResults reports whether it has woken the caller of a small call.
func (l *link) takeResults(results []nd.Result) (hasWoken bool) {
	for i := 0; i < len(results) && l.failure == nil; i++ {
		if err := l.data.check(&results[i]); err != nil {
			l.strikeOldest(err)
			l.fail(err)
		} else if c := l.finishBatch(); c != nil && c.isFinished && c.isAwaited && c.lane == smallLane {
			hasWoken = true
		}
	}
	return hasWoken
}
