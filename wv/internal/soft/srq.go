package soft

import (
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/fifo"
)

// A sharedReceiveQueue is a software wv.SharedReceiveQueue. It has no size of its
// own, and completions need no poll, which leaves Grow and Arm nothing to do.
type sharedReceiveQueue struct {
	mu       *sync.Mutex // the owner's; guards the rest
	receives fifo.Queue
	waiters  []*QueuePair // those with a Send that found no Receive, oldest first
}

// CreateSharedReceiveQueue implements wv.Device.
func (d *Device) CreateSharedReceiveQueue(config wv.SharedReceiveQueueConfig) (wv.SharedReceiveQueue, error) {
	return &sharedReceiveQueue{mu: config.Lock}, nil
}

func (s *sharedReceiveQueue) Grow(int) error { return nil }
func (s *sharedReceiveQueue) Arm(int) error  { return nil }
func (s *sharedReceiveQueue) Close() error   { return nil }

func (s *sharedReceiveQueue) Post(request *wv.Request) error {
	s.receives.Append(request, request)
	if len(s.waiters) > 0 {
		s.wakeOldest()
	}
	return nil
}

func (s *sharedReceiveQueue) wakeOldest() {
	q := s.waiters[0]
	s.waiters = slices.Delete(s.waiters, 0, 1)
	q.awaitsSRQ = false
	q.requestPass()
}

// take returns a Receive, or else makes q a waiter.
func (s *sharedReceiveQueue) take(q *QueuePair) *wv.Request {
	s.mu.Lock()
	r := s.receives.Pop()
	if r == nil && !q.awaitsSRQ {
		q.awaitsSRQ = true
		s.waiters = append(s.waiters, q)
	}
	s.mu.Unlock()
	return r
}

// leave is for a pair that has stopped waiting, with a Receive or without. If it
// was woken for one that it did not take, the next waiter gets that.
func (s *sharedReceiveQueue) leave(q *QueuePair) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.awaitsSRQ {
		q.awaitsSRQ = false
		s.waiters = slices.DeleteFunc(s.waiters, func(other *QueuePair) bool { return other == q })
	}
	if s.receives.First != nil && len(s.waiters) > 0 {
		s.wakeOldest()
	}
}
