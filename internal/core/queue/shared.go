package queue

import (
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const sharedName = "shared receive queue"

// Shared is the inside of a shared receive queue. Its Receives complete on many
// pairs, in no common order, so its slots form a pool and not a ring.
type Shared struct {
	sealed.Impl
	mu      sync.Mutex // shared with the provider
	device  wv.SharedReceiveQueue
	slots   []*slot
	free    []*slot
	waiters overlapped.List[struct{}]
	refusal error
	full    error // kept, because programs post until they get it

	depth, threshold int
	maxSge           int

	users   users
	adapter *device.Adapter
	closer  device.Closer
}

// NewShared makes a shared receive queue of h.
func NewShared(h *device.Adapter, depth, maxSge, threshold int) (*Shared, error) {
	return device.Create(h, device.SharedReceiveQueue, func() (_ *Shared, err error) {
		s := &Shared{adapter: h, maxSge: maxSge, threshold: threshold}
		s.setDepth(depth)
		s.device, err = h.Device.CreateSharedReceiveQueue(
			wv.SharedReceiveQueueConfig{Depth: depth, MaxSge: maxSge, Lock: &s.mu, Owner: s})
		if err != nil {
			return nil, err
		}
		s.users.name, s.users.free = sharedName, s.device.Close
		return s, nil
	})
}

func (s *Shared) setDepth(depth int) {
	s.depth, s.full = depth, nil
	added := newSlots(len(s.slots), max(depth-len(s.slots), 0), s.maxSge)
	for i := range added {
		s.slots, s.free = append(s.slots, &added[i]), append(s.free, &added[i])
	}
}

// Adapter returns the adapter that made s.
func (s *Shared) Adapter() *device.Adapter { return s.adapter }

// MaxSge returns the most SGEs in one Receive.
func (s *Shared) MaxSge() int { return s.maxSge }

// Config returns the present depth and threshold.
func (s *Shared) Config() (depth, threshold int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.depth, s.threshold
}

func (s *Shared) posted() int { return len(s.slots) - len(s.free) }

// Receive posts a Receive of up to length bytes, whose arguments are checked.
func (s *Shared) Receive(context any, sges []nd.SGE, length int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return named(wv.OpReceive, s.refusal)
	}
	if s.posted() >= s.depth {
		if s.full == nil {
			s.full = named(wv.OpReceive, fault.New(nd.NoMoreEntries,
				"the %s is full at its depth of %d; post again after a message has arrived, or Modify the depth", sharedName, s.depth))
		}
		return s.full
	}
	next := s.free[len(s.free)-1]
	next.begin(wv.OpReceive, context, length, 0)
	next.copySGEs(sges)
	if err := s.device.Post(&next.Request); err != nil {
		next.forget()
		return named(wv.OpReceive, err)
	}
	s.free = s.free[:len(s.free)-1]
	return nil
}

// complete reports a Receive as a result of r. The slot is free before the
// program can see the result, so that it can always post a replacement.
func (s *Shared) complete(r *ring, c wv.Completion) {
	s.mu.Lock()
	used := s.slots[c.Request.Slot]
	context := used.context
	used.forget()
	s.free = append(s.free, used)
	s.wakeIfLow()
	s.mu.Unlock()
	r.cq.push(r, context, c.Status, uint32(c.Length), wv.OpReceive, c.Solicited)
}

func (s *Shared) wakeIfLow() {
	if s.waiters.Len() > 0 && s.posted() < s.threshold {
		s.waiters.FinishAll(nil)
	}
}

// Modify sets the depth and the threshold, each unless it is 0.
func (s *Shared) Modify(depth, threshold int) error {
	return s.thenArm(func() error {
		if depth == 0 {
			depth = s.depth
		}
		if threshold == 0 {
			threshold = s.threshold
		} else if threshold > depth {
			return fault.New(nd.InvalidParameter, "the notify threshold of %d is above the depth of %d", threshold, depth)
		}
		if depth < s.posted() {
			return fault.New(nd.BufferOverflow, "a depth of %d cannot hold the %d Receives that are posted", depth, s.posted())
		}
		if depth > len(s.slots) {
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
func (s *Shared) NotifyAsync(ov *nd.Overlapped) error {
	return overlapped.Start("Notify", ov, func() error {
		return s.thenArm(func() error {
			s.waiters.Add("Notify", ov, struct{}{})
			return nil
		})
	})
}

// thenArm makes a change under the lock, and has the provider watch the level
// if somebody still waits for it.
func (s *Shared) thenArm(change func() error) error {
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

func (s *Shared) finishAll(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters.FinishAll(err)
}

// Low implements wv.SharedReceiveQueueOwner.
func (s *Shared) Low() { s.finishAll(nil) }

// Cancel completes every pending call as canceled.
func (s *Shared) Cancel() { s.finishAll(overlapped.ErrCanceled) }

// Withdraw completes one pending call with err.
func (s *Shared) Withdraw(ov *nd.Overlapped, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters.Withdraw(ov, err)
}

// Failed implements wv.SharedReceiveQueueOwner and device.Child.
func (s *Shared) Failed(cause error) {
	s.mu.Lock()
	usable := s.refusal == nil
	if usable {
		s.refusal = cause
		s.waiters.FinishAll(cause)
	}
	s.mu.Unlock()
	if usable {
		for _, p := range s.users.bar(cause) {
			p.End(cause)
		}
	}
}

// Close wakes the waiters, and ends the pairs that use the queue.
func (s *Shared) Close() error {
	return s.closer.Do(s.adapter, s, func() error {
		s.mu.Lock()
		s.refusal = fault.Closed(sharedName)
		s.waiters.FinishAll(fault.Closing(sharedName))
		s.mu.Unlock()
		return s.users.close()
	})
}
