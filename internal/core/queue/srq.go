package queue

import (
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const sharedName = "shared receive queue"

// SharedReceiveQueue is the inside of a shared receive queue. Its Receives complete on many
// pairs, in no common order, so its slots form a pool and not a ring.
type SharedReceiveQueue struct {
	mu      sync.Mutex // shared with the provider; guards the fields down to threshold
	device  wv.SharedReceiveQueue
	slots   int   // how many there are
	free    *slot // a list of those not in use
	posted  int   // Receives that no message has used yet
	credits credits
	waiters overlapped.List[struct{}]
	refusal error
	full    error // kept, because programs post until they get it

	depth, threshold int

	maxSge   int
	attached attached
	adapter  *device.Adapter
	closer   device.Closer
}

// NewSharedReceiveQueue makes a shared receive queue.
func NewSharedReceiveQueue(adapter *device.Adapter, depth, maxSge, threshold int) (*SharedReceiveQueue, error) {
	return device.Create(adapter, device.SharedReceiveQueue, func() (_ *SharedReceiveQueue, err error) {
		s := &SharedReceiveQueue{adapter: adapter, maxSge: maxSge, threshold: threshold}
		s.setDepth(depth)
		s.device, err = adapter.Device.CreateSharedReceiveQueue(
			wv.SharedReceiveQueueConfig{Depth: depth, MaxSge: maxSge, Lock: &s.mu, Owner: s})
		if err != nil {
			return nil, err
		}
		s.attached.name, s.attached.free = sharedName, s.device.Close
		return s, nil
	})
}

func (s *SharedReceiveQueue) setDepth(depth int) {
	s.credits.free += depth - s.depth
	s.depth, s.full = depth, nil
	added := newSlots(s.slots, max(depth-s.slots, 0), s.maxSge, nil)
	for i := range added {
		added[i].following, s.free = s.free, &added[i]
	}
	s.slots += len(added)
}

// Adapter returns the adapter that made s.
func (s *SharedReceiveQueue) Adapter() *device.Adapter { return s.adapter }

// MaxSge returns the most SGEs in one Receive.
func (s *SharedReceiveQueue) MaxSge() int { return s.maxSge }

// Config returns the present depth and threshold.
func (s *SharedReceiveQueue) Config() (depth, threshold int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.depth, s.threshold
}

// Receive posts a Receive.
func (s *SharedReceiveQueue) Receive(context any, sges []nd.SGE) error {
	if s == nil {
		return fault.Missing("Receive", sharedName)
	}
	s.mu.Lock()
	next := s.free
	if s.refusal != nil || !s.credits.available() || len(sges) > cap(next.SGList) || next.copySGEs(sges) > s.adapter.Info.MaxTransferLength {
		err := s.refuse(len(sges), lengthOf(sges))
		s.mu.Unlock()
		return err
	}
	next.Status, next.Next, next.context = nd.Success, nil, context
	err := s.device.Post(&next.Request)
	if err == nil {
		s.free = next.following
		s.posted++
		s.credits.free--
	} else {
		next.context = nil
		err = named(wv.OpReceive, err)
	}
	s.mu.Unlock()
	return err
}

func (s *SharedReceiveQueue) refuse(count, length int) error {
	if s.adapter == nil { // A zero queue has no credits, so it always comes here.
		return fault.Missing("Receive", sharedName)
	}
	if maxLength := s.adapter.Info.MaxTransferLength; count > s.maxSge || length > maxLength {
		return named(wv.OpReceive, errOversize(count, length, "queue's MaxRequestSge", s.maxSge, maxLength))
	}
	if s.refusal != nil {
		return named(wv.OpReceive, s.refusal)
	}
	if s.full == nil {
		s.full = named(wv.OpReceive, fault.New(nd.NoMoreEntries,
			"the %s is full at its depth of %d; post again after taking the result of one of its Receives, or Modify the depth",
			sharedName, s.depth))
	}
	return s.full
}

// recycle frees the slots of the first count Receives of a run, which are retired.
// The program has the results of taken of them already.
func (s *SharedReceiveQueue) recycle(run *wv.Request, count, taken int) {
	s.mu.Lock()
	for range count {
		used := slotOf(run)
		run, used.following, s.free = run.Next, s.free, used
	}
	s.credits.free += taken
	s.posted -= count
	s.wakeIfLow()
	s.mu.Unlock()
}

func (s *SharedReceiveQueue) wakeIfLow() {
	if s.waiters.Len() > 0 && s.posted < s.threshold {
		s.waiters.FinishAll(nil)
	}
}

// Modify sets the depth and the threshold, each unless it is 0.
func (s *SharedReceiveQueue) Modify(depth, threshold int) error {
	return s.thenArm(func() error {
		if depth == 0 {
			depth = s.depth
		}
		if threshold == 0 {
			threshold = s.threshold
		} else if threshold > depth {
			return fault.New(nd.InvalidParameter, "the notify threshold of %d is above the depth of %d", threshold, depth)
		}
		if depth < s.posted {
			return fault.New(nd.BufferOverflow, "a depth of %d cannot hold the %d Receives that are posted", depth, s.posted)
		}
		if depth > s.slots {
			if err := s.device.Grow(depth); err != nil {
				return err
			}
		}
		s.setDepth(depth)
		s.threshold = min(threshold, depth)
		return nil
	})
}

// NotifyAsync starts a Notify.
func (s *SharedReceiveQueue) NotifyAsync(ov *nd.Overlapped) error {
	return overlapped.Start("Notify", ov, func() error {
		s.takeOldNews()
		return s.thenArm(func() error {
			s.waiters.Add("Notify", ov, struct{}{})
			return nil
		})
	})
}

// takeOldNews keeps a Low from before the queue was refilled away from the next waiter.
func (s *SharedReceiveQueue) takeOldNews() {
	s.mu.Lock()
	threshold, willWait := s.threshold, s.refusal == nil && s.posted >= s.threshold
	s.mu.Unlock()
	if willWait && threshold > 0 {
		_ = s.device.Arm(threshold) // The Arm for that waiter reports any failure.
	}
}

// thenArm makes a change under the lock, and has the provider watch the level
// if somebody still waits for it.
func (s *SharedReceiveQueue) thenArm(change func() error) error {
	s.mu.Lock()
	err := s.refusal
	if err == nil {
		err = change()
	}
	s.wakeIfLow()
	threshold, awaited := s.threshold, s.waiters.Len() > 0
	s.mu.Unlock()
	if err == nil && awaited && threshold > 0 {
		if cause := s.device.Arm(threshold); cause != nil {
			s.finishAll(cause)
		}
	}
	return err
}

func (s *SharedReceiveQueue) finishAll(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters.FinishAll(err)
}

// Low implements wv.SharedReceiveQueueOwner.
func (s *SharedReceiveQueue) Low() { s.finishAll(nil) }

// Cancel completes every pending call as canceled.
func (s *SharedReceiveQueue) Cancel() { s.finishAll(overlapped.ErrCanceled) }

// Withdraw completes one pending call with err.
func (s *SharedReceiveQueue) Withdraw(ov *nd.Overlapped, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters.Withdraw(ov, err)
}

// Failed implements wv.SharedReceiveQueueOwner and device.Child.
func (s *SharedReceiveQueue) Failed(cause error) {
	s.mu.Lock()
	usable := s.refusal == nil
	if usable {
		s.refusal = cause
		s.waiters.FinishAll(cause)
	}
	s.mu.Unlock()
	if usable {
		for _, p := range s.attached.bar(cause) {
			p.End(cause)
		}
	}
}

// Close wakes the waiters, and ends the pairs that use the queue.
func (s *SharedReceiveQueue) Close() error {
	return s.closer.Do(s.adapter, s, func() error {
		s.mu.Lock()
		s.refusal = fault.Closed(sharedName)
		s.waiters.FinishAll(fault.Closing(sharedName))
		s.mu.Unlock()
		return s.attached.close()
	})
}
