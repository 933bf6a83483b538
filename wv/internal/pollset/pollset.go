// Package pollset watches idle sockets on systems without epoll, so that they need no
// goroutine each. It uses poll, which every system has. A call of that takes time for
// each of its sockets and blocks a thread, so they are watched in groups, and a socket
// with traffic belongs on Go's poller instead.
package pollset

import (
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/background"
)

// groupSize is the most sockets that share a thread.
const groupSize = 128

// A Set is ready for use, and holds nothing while it is empty.
type Set struct {
	mu      sync.Mutex // guards roomy, the groups, and the group of each Watch
	roomy   []*group   // those that are not full
	running sync.WaitGroup
}

// A Watch is one socket's place in a Set.
type Watch struct {
	Socket uintptr
	// Notify is called at most once for each Add, on the Set's goroutine and under none of
	// its locks. It may be called for no reason, and just after Remove.
	Notify func()

	group *group
}

type group struct {
	watches []*Watch
	wakeup  wakeup
	changed bool // the wakeup is signaled
}

// Add watches a socket until it has bytes to read, its stream ends or it breaks.
func (s *Set) Add(w *Watch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.roomy) == 0 {
		wakeup, err := openWakeup()
		if err != nil {
			return err
		}
		g := &group{wakeup: wakeup}
		s.roomy = append(s.roomy, g)
		background.GoIn(&s.running, func() { s.serve(g) })
	}
	g := s.roomy[len(s.roomy)-1]
	g.watches, w.group = append(g.watches, w), g
	if len(g.watches) == groupSize {
		s.roomy = s.roomy[:len(s.roomy)-1]
	}
	g.noteChange()
	return nil
}

// Remove ends a watch, and reports whether it was on. It must come before the socket is closed.
func (s *Set) Remove(w *Watch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := w.group
	if g == nil {
		return false
	}
	if len(g.watches) == groupSize {
		s.roomy = append(s.roomy, g)
	}
	g.watches, w.group = without(g.watches, w), nil
	if len(g.watches) == 0 {
		s.roomy = without(s.roomy, g)
	}
	g.noteChange()
	return true
}

// Wait returns once the set is empty, and has released its goroutines and descriptors.
func (s *Set) Wait() { s.running.Wait() }

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

func (g *group) noteChange() {
	if !g.changed {
		g.changed = true
		g.wakeup.signal()
	}
}

// serve polls a group's sockets until it has none.
func (s *Set) serve(g *group) {
	defer g.wakeup.close()
	var watches []*Watch
	var entries []entry
	for {
		if watches = s.current(g, watches[:0]); len(watches) == 0 {
			return
		}
		entries = entries[:0]
		for _, w := range watches {
			entries = append(entries, readable(w.Socket))
		}
		entries = append(entries, g.wakeup.entry())
		err := poll(entries)
		for i, w := range watches {
			// After a failure, each owner finds out for itself whether it has an event.
			if (err != nil || entries[i].Revents != 0) && s.Remove(w) {
				w.Notify()
			}
		}
		clear(watches)
	}
}

// current appends the group's watches to list. The next change signals the wakeup again.
func (s *Set) current(g *group, list []*Watch) []*Watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	g.wakeup.reset()
	g.changed = false
	return append(list, g.watches...)
}
