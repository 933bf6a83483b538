// Package async holds the state inside an nd.Overlapped. It has functions in
// place of methods, so that embedding a Call exports nothing.
package async

import (
	"context"
	"sync"
)

// A Call is the state of one asynchronous call.
type Call struct {
	mu       sync.Mutex
	underWay bool
	err      error
	done     chan struct{} // made on demand, so that a call costs no allocation
	wake     chan struct{} // see Signal
	owner    *Owner        // nil unless the call is a blocking one
}

func (c *Call) self() *Call { return c }

// Of returns the Call that outer embeds.
func Of(outer interface{ self() *Call }) *Call { return outer.self() }

// An Owner stands for the goroutine that makes a blocking call. That goroutine can do the
// call's work itself.
type Owner struct{ Work func(context.Context) }

// Own makes c a blocking call, before its first use.
func Own(c *Call, owner *Owner) { c.owner = owner }

// OwnerOf returns nil unless c is a blocking call.
func OwnerOf(c *Call) *Owner { return c.owner }

// Begin marks c as under way, unless it is already.
func Begin(c *Call) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.underWay {
		return false
	}
	c.underWay, c.err = true, nil
	return true
}

// Finish records the outcome and wakes those who wait for it.
func Finish(c *Call, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.underWay, c.err = false, err
	if c.done != nil {
		close(c.done)
		c.done = nil
	}
	if c.wake != nil {
		c.wake <- struct{}{}
	}
}

// Outcome reports whether the call is over, and how it ended.
func Outcome(c *Call) (done bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.underWay, c.err
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the call is over.
func Done(c *Call) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.underWay {
		return closed
	}
	if c.done == nil {
		c.done = make(chan struct{})
	}
	return c.done
}

// Signal returns a channel that gets one value from every later Finish. Unlike
// Done's it can be reused, but c's sole owner must take each value.
func Signal(c *Call) <-chan struct{} {
	if c.wake == nil {
		c.wake = make(chan struct{}, 1)
	}
	return c.wake
}
