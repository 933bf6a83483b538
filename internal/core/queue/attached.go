package queue

import (
	"maps"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
)

// attached is the set of pairs that use a completion or shared receive queue. They end
// when it does, and the provider's half lives on until the last has left.
type attached struct {
	name string       // of the queue, for errors
	free func() error // closes the provider's half

	mu     sync.Mutex // guards the rest
	pairs  map[*Pair]struct{}
	cause  error // why no pair may join
	closed bool
}

func (a *attached) join(p *Pair) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cause != nil {
		return a.cause
	}
	if a.pairs == nil {
		a.pairs = map[*Pair]struct{}{}
	}
	a.pairs[p] = struct{}{}
	return nil
}

func (a *attached) leave(p *Pair) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, joined := a.pairs[p]; !joined {
		return nil
	}
	delete(a.pairs, p)
	return a.freeIfUnused()
}

func (a *attached) freeIfUnused() error {
	if a.closed && len(a.pairs) == 0 {
		return a.free()
	}
	return nil
}

func (a *attached) list() []*Pair {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.pairs))
}

// bar keeps new pairs from joining, and returns those that have.
func (a *attached) bar(cause error) []*Pair {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cause = cause
	return slices.Collect(maps.Keys(a.pairs))
}

// fail ends every pair, and has it refuse posts. No lock may be held.
func (a *attached) fail(cause error) {
	for _, p := range a.bar(cause) {
		p.shut(cause, cause)
	}
}

func (a *attached) close() error {
	closed := fault.Closed(a.name)
	pairs := a.bar(closed)
	for _, p := range pairs {
		p.shut(fault.Closing(a.name), closed)
	}
	for _, p := range pairs { // a device may still hold their results, and with them an SRQ's room
		<-p.ended
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	return a.freeIfUnused()
}

// ifOpen runs f unless the queue is closed or has failed, and keeps the
// provider's half alive meanwhile.
func (a *attached) ifOpen(f func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cause != nil {
		return a.cause
	}
	return f()
}
