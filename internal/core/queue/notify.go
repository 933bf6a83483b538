package queue

import (
	"context"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
)

// waiters are the calls that wait on a completion queue, whose lock guards them.
type waiters struct {
	// One event completes every Notify, and a result is an event only once.
	notifies overlapped.List[nd.NotifyType]
	ofType   [nd.NotifySolicited + 1]int // how many of them there are
	// Each result wakes one sleeping Wait, which is no event for the Notifys.
	sleepers overlapped.List[struct{}]
	// A dispatcher hears of every result that is announced, but awaits them only while it is armed.
	dispatcher    *Dispatcher
	isDispatching bool
}

// notifiedOf returns the widest event that a Notify waits for.
func (w *waiters) notifiedOf() nd.NotifyType {
	switch {
	case w.ofType[nd.NotifyAny] > 0:
		return nd.NotifyAny
	case w.ofType[nd.NotifySolicited] > 0:
		return nd.NotifySolicited
	}
	return nd.NotifyErrors
}

func (w *waiters) finishNotifies(err error) {
	w.notifies.FinishAll(err)
	clear(w.ofType[:])
}

// NotifyAsync starts a Notify.
func (c *CompletionQueue) NotifyAsync(event nd.NotifyType, ov *nd.Overlapped) error {
	return overlapped.Start("Notify", ov, func() error {
		if event > nd.NotifySolicited {
			return fault.New(nd.InvalidParameter, "%v is none of NotifyErrors, NotifyAny and NotifySolicited", event)
		}
		return c.addWaiter(func() {
			c.notifies.Add("Notify", ov, event)
			c.ofType[event]++
			c.wake(0)
		})
	})
}

// sleepAsync starts the sleep of a Wait, which ends once there is a result.
func (c *CompletionQueue) sleepAsync(ov *nd.Overlapped) error {
	return overlapped.Start("Wait", ov, func() error {
		return c.addWaiter(func() {
			if c.held() > 0 {
				wokenWaits.Add(1)
				overlapped.Finish("Wait", ov, nil)
				return
			}
			c.sleepers.Add("Wait", ov, struct{}{})
			c.noteWaiters()
		})
	})
}

// addWaiter runs add under the lock, and arms the provider if more is awaited then.
func (c *CompletionQueue) addWaiter(add func()) error {
	if c.hasChains.Load() {
		c.releaseChains()
	}
	c.mu.Lock()
	before, err := c.Awaited(), c.unusable()
	if err == nil {
		add()
	}
	after := c.Awaited()
	c.mu.Unlock()
	if after != before && (after == nd.NotifyAny || before == nd.NotifyErrors) {
		c.device.Arm()
	}
	return err
}

// Awaited implements wv.CompletionQueueOwner.
func (c *CompletionQueue) Awaited() nd.NotifyType { return nd.NotifyType(c.awaited.Load()) }

// noteWaiters publishes the widest event that is awaited.
func (c *CompletionQueue) noteWaiters() {
	event := c.notifiedOf()
	if c.sleepers.Len() > 0 || c.isDispatching {
		event = nd.NotifyAny
	}
	c.awaited.Store(uint32(event))
	c.publishState()
}

func (c *CompletionQueue) setDispatching(isDispatching bool) {
	c.isDispatching = isDispatching
	c.noteWaiters()
}

// wake completes the waiters that the announced results satisfy, of which added are new.
func (c *CompletionQueue) wake(added int) {
	if d := c.dispatcher; d != nil && d.pollers.Load() == 0 {
		d.wake()
	}
	if c.notifies.Len()+c.sleepers.Len() == 0 {
		return
	}
	event, seen := c.notifiedOf(), max(c.taken, c.notified)
	if event == nd.NotifyAny && c.announced > seen || event == nd.NotifySolicited && c.urgent > seen {
		c.notified = c.announced
		c.finishNotifies(nil)
	}
	if woken := min(added, c.sleepers.Len()); woken > 0 {
		wokenWaits.Add(int32(woken))
		c.sleepers.FinishOldest(woken, nil)
	}
	c.noteWaiters()
}

func (c *CompletionQueue) finishWaiters(err error) {
	c.finishNotifies(err)
	c.sleepers.FinishAll(err)
	if c.hasEnded.Store(c.unusable() != nil); c.dispatcher != nil {
		c.dispatcher.wake()
	}
	c.setDispatching(false)
}

// Withdraw completes one pending call with err.
func (c *CompletionQueue) Withdraw(ov *nd.Overlapped, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if event, listed := c.notifies.Withdraw(ov, err); listed {
		c.ofType[event]--
	} else {
		c.sleepers.Withdraw(ov, err)
	}
	c.noteWaiters()
}

// Cancel completes every pending call as canceled.
func (c *CompletionQueue) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancels.Add(1)
	c.finishWaiters(overlapped.ErrCanceled)
}

// wokenWaits counts the Waits of the process that have been woken, and have yet to run.
var wokenWaits atomic.Int32

// While more Waits than this lack a processor, a Wait does not drive the provider. That would wake
// still more, ahead of those. With hundreds of connections, this gains a third and keeps the turns fair.
const maxWokenWaits = 2

// Wait takes at least one result into results, which is not empty. It takes none
// if ctx has ended before the call.
func (c *CompletionQueue) Wait(ctx context.Context, results []nd.Result) (count int, err error) {
	if ctx.Err() != nil {
		return 0, fault.In("Wait", fault.Interrupted(ctx))
	}
	cancels := c.cancels.Load()
	poll := func() spin.Outcome {
		var moved bool
		count, moved = c.GetResults(results)
		switch {
		case count > 0:
			return spin.Done
		case !moved:
			return spin.Idle
		// A peer's Writes can keep a spin going for any length of time.
		case ctx.Err() != nil:
			err = fault.In("Wait", fault.Interrupted(ctx))
		case c.cancels.Load() != cancels:
			err = fault.In("Wait", overlapped.ErrCanceled)
		default:
			return spin.Moved
		}
		return spin.Done
	}
	// A Wait that was woken polls even if ctx has ended since, or its result
	// would lie there while the other sleepers sleep on.
	for {
		if wokenWaits.Load() > maxWokenWaits && spin.IsContended() {
			if count = c.takeAnnounced(results); count > 0 {
				return count, nil
			}
		} else if c.budget.Spin(poll) {
			return count, err
		}
		start := spin.Now()
		if err := overlapped.Await(ctx, "Wait", c.sleepAsync, c.Withdraw); err != nil {
			return 0, err
		}
		wokenWaits.Add(-1)
		c.budget.Slept(spin.Now() - start)
	}
}
