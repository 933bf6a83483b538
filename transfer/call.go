package transfer

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
)

const (
	// drainTime is how long the batches of a call that has ended may take to finish, before
	// their links are failed instead.
	drainTime = 20 * time.Millisecond
	// abandonTicks is for how many ticks a Peer remembers that a call has failed links so.
	abandonTicks = 4
)

// A call is a Read, Write, Open or Send. Once it is queued, Peer.mu guards it.
type call struct {
	queue          *queue // nil unless it is in one
	previous, next *call
	waitingSince   time.Duration // when an outage first found it, or 0

	err        error
	isFinished bool
	isAwaited  bool
	finished   chan struct{} // gets a value if it is awaited

	data       []byte // a Send's message, or an Open's name
	isNumbered bool   // the message is sent even if the call fails

	remote   *Remote // what an Open has found, or a Read or Write is for
	isWrite  bool
	lane     laneKind
	layout   layout
	todo     []span // what no link has taken
	unposted int    // the bytes of that
	inFlight int    // batches
	strikes  int    // how many connections in a row have failed on one of its batches
}

// spareCalls are for Reads and Writes, which nothing refers to once they have finished.
var spareCalls = sync.Pool{New: func() any { return new(call) }}

// fail ends c, as soon as it has no batch in flight.
func (c *call) fail(err error) {
	if c.isFinished || c.err != nil {
		return
	}
	c.err = err
	if c.queue != nil {
		c.queue.remove(c)
	}
	if c.isNumbered {
		c.data = bytes.Clone(c.data)
	}
	c.finishIfIdle()
}

func (c *call) finishIfIdle() {
	if c.inFlight == 0 && c.queue == nil {
		c.finish()
	}
}

func (c *call) finish() {
	if !c.isFinished && c.isAwaited {
		c.finished <- struct{}{}
	}
	c.isFinished = true
}

// enqueue queues c, unless it is bound to fail.
func (p *Peer) enqueue(c *call, q *queue) {
	switch {
	case p.closed != nil:
		c.fail(p.closed)
	case c.remote != nil && c.remote.stale != nil:
		c.fail(c.remote.stale)
	case c.err == nil:
		q.push(c)
	}
}

// run carries out an Open or a Send.
func (p *Peer) run(ctx context.Context, c *call, q *queue) error {
	if ctx.Err() != nil {
		return fault.Interrupted(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(c, q)
	p.dispatch()
	return p.await(ctx, c)
}

// transfer carries out a Read or a Write.
func (r *Remote) transfer(ctx context.Context, isWrite bool, blocks []Block) error {
	size, err := r.check(isWrite, blocks)
	if err != nil {
		return err
	}
	p, c := r.peer, spareCalls.Get().(*call)
	defer c.recycle()
	c.remote, c.isWrite, c.unposted, c.todo = r, isWrite, size, append(c.todo, span{size: size})
	if size <= smallCallSize {
		c.layout.stage(blocks)
	} else {
		c.lane = bulkLane
		c.layout.register(ctx, *p.domains.Load(), isWrite, blocks)
	}
	if ctx.Err() != nil {
		return fault.Interrupted(ctx)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(c, &p.transfers[c.lane])
	// Polling for its own results saves the caller two goroutine switches.
	if l := p.onlyLinkFor(c); l != nil && !l.isPolled {
		l.isPolled = true
		l.poll(ctx, c)
	} else if l != nil {
		l.fill(false)
	}
	if c.queue != nil {
		p.dispatch()
	}
	return p.await(ctx, c)
}

func (c *call) recycle() {
	c.layout.release()
	c.remote, c.err, c.todo, c.lane = nil, nil, c.todo[:0], smallLane
	c.isFinished, c.isAwaited, c.waitingSince, c.strikes = false, false, 0, 0
	spareCalls.Put(c)
}

// await returns the outcome of c once it has finished. It releases the lock while it waits.
func (p *Peer) await(ctx context.Context, c *call) error {
	if c.isFinished {
		return c.err
	}
	if c.isAwaited = true; c.finished == nil {
		c.finished = make(chan struct{}, 1)
	}
	if p.finishesBefore(c, ctx.Done()) {
		return c.err
	}
	hasOutcome := c.isFinished || c.err != nil
	c.fail(fault.Interrupted(ctx))
	p.reclaimBuffers(c)
	if hasOutcome || len(p.links) > 0 || p.closed != nil {
		return c.err
	}
	return fault.About("no rail is up ("+p.whyDown()+")", c.err)
}

// reclaimBuffers returns once c, which has failed, has no batch in flight. It fails the links
// that do not finish them in time, and releases the lock while it waits.
func (p *Peer) reclaimBuffers(c *call) {
	for _, l := range p.links {
		l.disownStaged(c)
	}
	drained, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	if p.finishesBefore(c, drained.Done()) {
		return
	}
	remembered := p.abandoned
	for _, l := range slices.Clone(p.links) {
		if slices.ContainsFunc(l.inFlight.all(), func(b batch) bool { return b.call == c }) {
			p.abandoned = min(remembered+abandonTicks, 2*abandonTicks)
			l.fail(errAbandoned)
		}
	}
	p.finishesBefore(c, nil)
}

// sparesLinks reports whether deadlines have recently failed links more than once. All batches are
// then staged, so that a call can return without failing their link. Without this, one goroutine's
// short deadlines could end each link of a slow rail before it has moved anything.
func (p *Peer) sparesLinks() bool { return p.abandoned > abandonTicks }

// finishesBefore waits for c or for end, without the lock.
func (p *Peer) finishesBefore(c *call, end <-chan struct{}) bool {
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-c.finished:
		return true
	case <-end:
		return false
	}
}
