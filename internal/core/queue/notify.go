package queue

import (
	"context"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
)

// waitSpinTime is about what sleeping and waking would cost the two sides.
const waitSpinTime = 50 * time.Microsecond

// A waiter is a pending Notify, or a sleeping Wait.
type waiter struct {
	event nd.NotifyType
	// A Wait wakes for any result that is there, even one that has triggered
	// before, and its waking is no event for the Notifys.
	isWait bool
}

// NotifyAsync starts a Notify.
func (c *Completions) NotifyAsync(event nd.NotifyType, ov *nd.Overlapped) error {
	return c.addWaiter("Notify", waiter{event: event}, ov)
}

func (c *Completions) addWaiter(op string, w waiter, ov *nd.Overlapped) error {
	return overlapped.Start(op, ov, func() error {
		if w.event > nd.NotifySolicited {
			return fault.New(nd.InvalidParameter, "%v is none of NotifyErrors, NotifyAny and NotifySolicited", w.event)
		}
		if c.hasChains.Load() {
			c.releaseChains()
		}
		c.mu.Lock()
		if err := c.unusable(); err != nil {
			c.mu.Unlock()
			return err
		}
		before := c.Awaited()
		c.waiters.Add(op, ov, w)
		c.wake()
		widened := c.Awaited() != before && wider(before, c.Awaited()) != before
		c.mu.Unlock()
		if widened {
			c.device.Arm()
		}
		return nil
	})
}

func wider(a, b nd.NotifyType) nd.NotifyType {
	if a == nd.NotifyAny || b == nd.NotifyErrors {
		return a
	}
	return b
}

// Awaited implements wv.CompletionQueueOwner.
func (c *Completions) Awaited() nd.NotifyType { return nd.NotifyType(c.awaited.Load()) }

// wake completes the waiters that the ring's contents satisfy.
func (c *Completions) wake() {
	event := nd.NotifyErrors
	for w := range c.waiters.Tags() {
		if !w.isWait {
			event = wider(event, w.event)
		}
	}
	seen := max(c.taken, c.triggered)
	triggers := event == nd.NotifyAny && c.pushed > seen || event == nd.NotifySolicited && c.solicited > seen
	if triggers {
		c.triggered = c.pushed
	}
	c.waiters.Finish(nil, func(_ *nd.Overlapped, w waiter) bool {
		return w.isWait && c.pushed > c.taken || !w.isWait && triggers
	})
	c.recountAwaited()
}

func (c *Completions) recountAwaited() {
	event := nd.NotifyErrors
	for w := range c.waiters.Tags() {
		event = wider(event, w.event)
	}
	c.awaited.Store(uint32(event))
}

func (c *Completions) finishAll(err error) {
	c.waiters.FinishAll(err)
	c.recountAwaited()
}

// Withdraw completes one pending call with err.
func (c *Completions) Withdraw(ov *nd.Overlapped, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiters.Withdraw(ov, err)
	c.recountAwaited()
}

// Cancel completes every pending call as canceled.
func (c *Completions) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishAll(overlapped.ErrCanceled)
}

// Wait takes at least one result into results, which is not empty.
func (c *Completions) Wait(ctx context.Context, results []nd.Result) (int, error) {
	sleep := func(ov *nd.Overlapped) error { return c.addWaiter("Wait", waiter{nd.NotifyAny, true}, ov) }
	for {
		if n := c.spinFor(results); n > 0 {
			return n, nil
		}
		if err := overlapped.Await(ctx, "Wait", sleep, c.Withdraw); err != nil {
			return 0, err
		}
	}
}

func (c *Completions) spinFor(results []nd.Result) int {
	const pollsPerClockRead = 16
	var deadline time.Duration
	for polls := 1; ; polls++ {
		if n := c.GetResults(results); n > 0 {
			return n
		}
		if polls%pollsPerClockRead != 0 {
			continue
		}
		if now := spin.Now(); deadline == 0 {
			deadline = now + waitSpinTime
		} else if now > deadline {
			return 0
		}
	}
}
