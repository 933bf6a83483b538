package nd

import (
	"context"
	"sync"
)

// A CompletionPort queues completed [Overlapped] calls in the order they
// completed, so that one event loop can serve many objects. It has no bound.
// The zero value is ready to use, and it is safe for concurrent use.
type CompletionPort struct {
	mu      sync.Mutex
	queue   []*Overlapped // the entries before head are taken
	head    int
	closed  bool
	changed chan struct{} // holds a token while a Wait has something to return
}

// Post queues ov, as PostQueuedCompletionStatus does. A program calls it to
// send its event loop an event of its own. A closed port drops it.
func (p *CompletionPort) Post(ov *Overlapped) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || ov == nil {
		return
	}
	if p.head > len(p.queue)/2 {
		kept := copy(p.queue, p.queue[p.head:])
		clear(p.queue[kept:])
		p.queue, p.head = p.queue[:kept], 0
	}
	p.queue = append(p.queue, ov)
	p.signal()
}

// Poll takes the oldest entry, or returns nil if there is none.
func (p *CompletionPort) Poll() *Overlapped {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.take()
}

// Wait takes the oldest entry, waiting for one if need be. The error concerns
// the wait alone; the entry's Err method gives the outcome of its call.
func (p *CompletionPort) Wait(ctx context.Context) (*Overlapped, error) {
	if p == nil {
		return nil, errNil("Wait", "completion port")
	}
	for {
		p.mu.Lock()
		ov, closed, changed := p.take(), p.closed, p.channel()
		if closed || p.head < len(p.queue) {
			p.signal() // for the next waiter
		}
		p.mu.Unlock()
		switch {
		case ov != nil:
			return ov, nil
		case closed:
			return nil, &Error{Op: "Wait", Status: Canceled, Detail: "the completion port is closed"}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, interrupted(ctx, "Wait")
		}
	}
}

// Close makes every Wait fail with [Canceled] once the entries already queued
// are taken. A port holds no resources, so closing it is optional.
func (p *CompletionPort) Close() error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.signal()
	return nil
}

func (p *CompletionPort) take() *Overlapped {
	if p.head == len(p.queue) {
		return nil
	}
	ov := p.queue[p.head]
	p.queue[p.head] = nil
	p.head++
	return ov
}

func (p *CompletionPort) channel() chan struct{} {
	if p.changed == nil {
		p.changed = make(chan struct{}, 1)
	}
	return p.changed
}

func (p *CompletionPort) signal() {
	select {
	case p.channel() <- struct{}{}:
	default:
	}
}
