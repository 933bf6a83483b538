package queue

import (
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const sharedName = "shared receive queue"

// SharedReceiveQueue is the inside of a shared receive queue. A device uses its Receives up
// in no fixed order, so its slots form a pool and not a ring.
type SharedReceiveQueue struct {
	taken takenCount // A Receive counts against the depth until its result is taken.

	mu       mutex.Mutex // shared with the provider; guards the fields down to threshold
	device   wv.SharedReceiveQueue
	accepted int64         // counts the Receives
	slots    int           // how many there are
	free     []*wv.Request // those not in use
	waiters  overlapped.List[struct{}]
	refusal  error
	full     error // kept, because programs post until they get it

	foundFull        uint64 // counts the posts that found no room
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
	s.depth, s.full = depth, nil
	added := wv.NewRequests(max(depth-s.slots, 0), s.maxSge)
	s.free = slices.Grow(s.free, s.slots+len(added)-len(s.free))
	for i := range added {
		added[i].Slot = uint32(s.slots + i)
		s.free = append(s.free, &added[i])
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
	last := len(s.free) - 1
	if s.refusal != nil || s.accepted-s.taken.load() >= int64(s.depth) || len(sges) > s.maxSge {
		return s.refuse(sges)
	}
	r := s.free[last]
	if r.Length = r.SetSGEs(sges); r.Length > s.adapter.Info.MaxTransferLength {
		return s.refuse(sges)
	}
	err := s.device.Post(r)
	if err == nil {
		r.RequestContext, s.free = context, s.free[:last]
		s.accepted++
	} else {
		err = named(wv.OpReceive, err)
	}
	s.mu.Unlock()
	return err
}

// refuse takes over the lock.
func (s *SharedReceiveQueue) refuse(sges []nd.SGE) error {
	defer s.mu.Unlock()
	count, length := len(sges), lengthOf(sges)
	if s.adapter == nil { // A zero queue has no room, so it always comes here.
		return fault.Missing("Receive", sharedName)
	}
	if maxLength := s.adapter.Info.MaxTransferLength; count > s.maxSge || length > maxLength {
		return named(wv.OpReceive, errOversize(count, length, "queue's MaxRequestSge", s.maxSge, maxLength))
	}
	if s.refusal != nil {
		return named(wv.OpReceive, s.refusal)
	}
	if s.foundFull++; s.full == nil {
		s.full = named(wv.OpReceive, fault.New(nd.NoMoreEntries,
			"the %s is full at its depth of %d; post again after taking the result of one of its Receives, or Modify the depth",
			sharedName, s.depth))
	}
	return s.full
}

// Take implements wv.SharedReceiveQueueOwner.
func (s *SharedReceiveQueue) Take(request *wv.Request, into *wv.WorkQueue) *wv.Request {
	r := into.At(into.Posted)
	into.Posted++
	into.Started++
	r.CopySGEs(request)
	r.Length, r.RequestContext, request.RequestContext = request.Length, request.RequestContext, nil
	s.free = append(s.free, request)
	if s.taken.noteReceive(into); s.waiters.Len() > 0 {
		s.wakeIfLow()
	}
	return r
}

// forgetPairs keeps s from holding on to a pair that has closed.
func (s *SharedReceiveQueue) forgetPairs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken.offer(nil)
}

// posted returns how many Receives no message has used yet.
func (s *SharedReceiveQueue) posted() int { return s.slots - len(s.free) }

func (s *SharedReceiveQueue) wakeIfLow() {
	if s.waiters.Len() > 0 && s.posted() < s.threshold {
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
		if depth < s.posted() {
			return fault.New(nd.BufferOverflow, "a depth of %d cannot hold the %d Receives that are posted", depth, s.posted())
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
		return s.thenArm(func() error {
			s.waiters.Add("Notify", ov, struct{}{})
			return nil
		})
	})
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
