package conformance

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A countingContext shows that its Wait has run, because a Wait that wakes and
// finds nothing consults its context before it sleeps again.
type countingContext struct {
	context.Context
	calls atomic.Int64
}

func (c *countingContext) Done() <-chan struct{} {
	c.calls.Add(1)
	return c.Context.Done()
}

func (c *countingContext) Err() error {
	c.calls.Add(1)
	return c.Context.Err()
}

func TestOneResultWakesOneOfManyWaiters(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		// The waiter that takes the result may pass the wake-up on, in case there are more.
		const mostWoken = 2
		client, server := fixture.Pair(t, target, qp.Config{})
		contexts := make([]countingContext, rounds(target, 1000, 100))
		group := newWaiterGroup(t, server.ReceiveCQ, 1)
		for i := range contexts {
			contexts[i].Context = t.Context()
			group.add(&contexts[i])
		}
		for message := range 3 {
			must(t, server.Receive(message, nil))
			group.awaitAsleep(len(contexts) - message)
			for i := range contexts {
				contexts[i].calls.Store(0)
			}
			must(t, client.Send(message, nil, 0))
			fixture.Equal[any](t, "the result", group.next(), message)
			group.awaitAsleep(len(contexts) - message - 1)
			woken := 0
			for i := range contexts {
				if contexts[i].calls.Load() > 0 {
					woken++
				}
			}
			if woken > mostWoken {
				t.Fatalf("one result woke %d of %d waiters", woken, len(contexts)-message)
			}
		}
	})
}

func TestWaitWithAnEndedContextLeavesTheResults(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		deliver(t, client, server, 2, 0)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if n, err := server.ReceiveCQ.Wait(ctx, make([]nd.Result, 2)); n != 0 || !errors.Is(err, context.Canceled) {
			t.Fatalf("Wait returned %d and %v, want 0 and %v", n, err, context.Canceled)
		}
		server.Expect(received(0, 0), received(1, 0))
	})
}

func TestLoopOverWaitEndsAtItsDeadlineWhileResultsKeepComing(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		for results := make([]nd.Result, 1); ; {
			deliver(t, client, server, 1, 0)
			hadEnded := ctx.Err() != nil
			n, err := server.ReceiveCQ.Wait(ctx, results)
			if n == 0 && errors.Is(err, context.DeadlineExceeded) {
				break
			}
			must(t, err)
			if hadEnded {
				t.Fatal("Wait took a result after its deadline, so a loop over it never ends")
			}
		}
		server.Expect(received(0, 0))
	})
}
