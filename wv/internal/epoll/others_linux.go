package epoll

import (
	"slices"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
)

// wakeInterval keeps the looks at other pollers to a small part of a spin.
const wakeInterval = 50 * time.Microsecond

// open has the process's pollers. While every processor runs a goroutine that spins,
// Go consults its own poller only once in 10 ms, whether or not those yield. So a
// program that spins on one adapter wakes the goroutines of the others in turn.
var open pollers

type pollers struct {
	mu   sync.Mutex // guards the rest
	all  []*Poller
	next int
	due  time.Duration
}

func (s *pollers) add(p *Poller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, p)
}

func (s *pollers) remove(p *Poller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(other *Poller) bool { return other == p })
}

func (s *pollers) wakeAnother(than *Poller) {
	if !s.mu.TryLock() {
		return
	}
	defer s.mu.Unlock()
	if len(s.all) < 2 || spin.Now() < s.due {
		return
	}
	s.due = spin.Now() + wakeInterval
	if s.next = (s.next + 1) % len(s.all); s.all[s.next] == than {
		s.next = (s.next + 1) % len(s.all)
	}
	s.all[s.next].wake()
}
