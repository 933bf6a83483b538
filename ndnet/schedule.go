package ndnet

import (
	"sync"
	"time"
)

// A schedule visits each connection that is added once, within a delay. They all
// share one timer, which does not run while there is none to visit.
type schedule struct {
	delay time.Duration
	visit func(*conn) // runs under the connection's lock

	visiting sync.Mutex // guards due; taken before a conn's lock
	due      []*conn

	mu      sync.Mutex // guards the rest; taken after a conn's lock
	waiting []*conn
	timer   *time.Timer
}

func (s *schedule) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, c)
	switch {
	case len(s.waiting) > 1:
	case s.timer == nil:
		s.timer = time.AfterFunc(s.delay, s.visitAll)
	default:
		s.timer.Reset(s.delay)
	}
}

func (s *schedule) visitAll() {
	s.visiting.Lock()
	defer s.visiting.Unlock()
	s.mu.Lock()
	s.due, s.waiting = s.waiting, s.due[:0]
	s.mu.Unlock()
	for _, c := range s.due {
		c.mu.Lock()
		s.visit(c)
		c.mu.Unlock()
	}
	clear(s.due)
}

// clear cancels the visits.
func (s *schedule) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = nil
	if s.timer != nil {
		s.timer.Stop()
	}
}
