package queue

import (
	"maps"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
)

// users holds the pairs that use a completion or shared receive queue. They end
// when it does, and the provider's half lives on until the last has left.
type users struct {
	name string       // of the queue, for errors
	free func() error // closes the provider's half

	mu     sync.Mutex
	pairs  map[*Pair]struct{}
	cause  error // why no pair may join
	closed bool
}

func (u *users) join(p *Pair) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cause != nil {
		return u.cause
	}
	if u.pairs == nil {
		u.pairs = map[*Pair]struct{}{}
	}
	u.pairs[p] = struct{}{}
	return nil
}

func (u *users) leave(p *Pair) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, joined := u.pairs[p]; !joined {
		return nil
	}
	delete(u.pairs, p)
	return u.freeIfUnused()
}

func (u *users) freeIfUnused() error {
	if u.closed && len(u.pairs) == 0 {
		return u.free()
	}
	return nil
}

// bar keeps new pairs from joining, and returns those that have.
func (u *users) bar(cause error) []*Pair {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.cause = cause
	return slices.Collect(maps.Keys(u.pairs))
}

// fail ends every pair, and has it refuse posts. No lock may be held.
func (u *users) fail(cause error) {
	for _, p := range u.bar(cause) {
		p.shut(cause, cause)
	}
}

func (u *users) close() error {
	closed := fault.Closed(u.name)
	pairs := u.bar(closed)
	for _, p := range pairs {
		p.shut(fault.Closing(u.name), closed)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.closed = true
	return u.freeIfUnused()
}

// ifOpen runs f unless the queue is closed or has failed, and keeps the
// provider's half alive meanwhile.
func (u *users) ifOpen(f func() error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cause != nil {
		return u.cause
	}
	return f()
}
