package soft

import (
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/wv"
)

// A sharedQueue is a software wv.SharedReceiveQueue. It has no size of its own,
// and completions need no poll, which leaves Grow and Arm nothing to do.
type sharedQueue struct {
	sealed.Impl
	mu       *sync.Mutex
	receives express.FIFO
	line     []*QueuePair // those with a Send that found none, oldest first
}

// CreateSharedReceiveQueue implements wv.Device.
func (d *Device) CreateSharedReceiveQueue(config wv.SharedReceiveQueueConfig) (wv.SharedReceiveQueue, error) {
	return &sharedQueue{mu: config.Lock}, nil
}

func (s *sharedQueue) Grow(int) error { return nil }
func (s *sharedQueue) Arm(int) error  { return nil }
func (s *sharedQueue) Close() error   { return nil }

func (s *sharedQueue) Post(request *wv.Request) error {
	s.receives.Push(request, request)
	s.callNext()
	return nil
}

func (s *sharedQueue) callNext() {
	if len(s.line) > 0 {
		q := s.line[0]
		s.line = slices.Delete(s.line, 0, 1)
		q.inLine = false
		q.kick()
	}
}

// take returns a Receive, or else puts q in line for one.
func (s *sharedQueue) take(q *QueuePair) *wv.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.receives.Pop()
	if r == nil && !q.inLine {
		q.inLine = true
		s.line = append(s.line, q)
	} else if r != nil {
		s.passOn(q)
	}
	return r
}

// leave is for a pair that needs no Receive after all.
func (s *sharedQueue) leave(q *QueuePair) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passOn(q)
}

// passOn takes q out of line, and calls the next if there is a Receive for it.
func (s *sharedQueue) passOn(q *QueuePair) {
	if q.inLine {
		q.inLine = false
		s.line = slices.DeleteFunc(s.line, func(other *QueuePair) bool { return other == q })
	}
	if s.receives.Head != nil {
		s.callNext()
	}
}
