package soft

import (
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/wv"
)

// A sharedReceiveQueue is a software wv.SharedReceiveQueue. A Receive is taken as soon
// as a message needs it, which leaves Arm nothing to do.
type sharedReceiveQueue struct {
	owner wv.SharedReceiveQueueOwner

	mu           *mutex.Mutex  // the owner's; guards the rest
	receives     []*wv.Request // a ring, in posting order
	first, count int
	waiters      []*Receiver // those with a Send that found no Receive, oldest first
}

// CreateSharedReceiveQueue implements wv.Device.
func (d *Device) CreateSharedReceiveQueue(config wv.SharedReceiveQueueConfig) (wv.SharedReceiveQueue, error) {
	return &sharedReceiveQueue{owner: config.Owner, mu: config.Lock, receives: make([]*wv.Request, config.Depth)}, nil
}

func (s *sharedReceiveQueue) Arm(int) error { return nil }
func (s *sharedReceiveQueue) Close() error  { return nil }

func (s *sharedReceiveQueue) Grow(depth int) error {
	s.receives = slices.Concat(s.receives[s.first:], s.receives[:s.first], make([]*wv.Request, depth-len(s.receives)))
	s.first = 0
	return nil
}

// wrap returns the place in the ring of an index that is less than a lap beyond it.
func (s *sharedReceiveQueue) wrap(index int) int {
	if index >= len(s.receives) {
		return index - len(s.receives)
	}
	return index
}

func (s *sharedReceiveQueue) Post(request *wv.Request) error {
	s.receives[s.wrap(s.first+s.count)] = request
	s.count++
	if len(s.waiters) > 0 {
		s.wakeOldest()
	}
	return nil
}

func (s *sharedReceiveQueue) wakeOldest() {
	v := s.waiters[0]
	s.waiters = slices.Delete(s.waiters, 0, 1)
	v.awaitsSRQ = false
	v.pair.requestPass()
}

// take moves a Receive to v's queue, or else makes v a waiter.
func (s *sharedReceiveQueue) take(v *Receiver) (taken bool) {
	s.mu.Lock()
	if taken = s.count > 0; taken {
		s.owner.Take(s.receives[s.first], v.queue)
		s.first, s.count = s.wrap(s.first+1), s.count-1
	} else if !v.awaitsSRQ {
		v.awaitsSRQ = true
		s.waiters = append(s.waiters, v)
	}
	s.mu.Unlock()
	return taken
}

// leave is for a pair that has stopped waiting, with a Receive or without. If it
// was woken for one that it did not take, the next waiter gets that.
func (s *sharedReceiveQueue) leave(v *Receiver) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.awaitsSRQ {
		v.awaitsSRQ = false
		s.waiters = slices.DeleteFunc(s.waiters, func(other *Receiver) bool { return other == v })
	}
	if s.count > 0 && len(s.waiters) > 0 {
		s.wakeOldest()
	}
}
