package ndnet

import "time"

// This file decides when to send a message without payload.

const (
	// confirmDelay is how long a confirmation waits for an answer to ride on.
	confirmDelay = 2 * time.Millisecond
	// reviewInterval is how often Receives shrink to what the peer has lately written.
	reviewInterval = 2 * time.Second
)

// report sends what the peer needs to hear.
func (c *conn) report() {
	out := &c.out
	for c.ended == nil && out.announced&flagClosed == 0 {
		// The peer disconnects at this flag, so it has to confirm first.
		if c.closed && !out.unconfirmed {
			out.flags |= flagClosed
		}
		if !c.shouldReport() {
			return
		}
		if _, err := c.send(nil, 0); err != nil {
			c.end(lost(err))
		}
	}
}

// shouldReport keeps the last credit for giving credits back, so that the two
// sides cannot wait for each other.
func (c *conn) shouldReport() bool {
	in, out := &c.in, &c.out
	switch {
	case in.owed.receives >= receiveDepth/2:
		return out.canSend(0)
	case in.owed.window >= window/4, out.flags != out.announced, in.confirmation == confirmationDue:
		return out.canSend(1)
	case in.messages < c.promptUntil && in.largestPosted() > in.order:
		// A posted buffer comes back only with a message in it, and the peer must answer
		// once it owes half of its credits.
		return 2*out.outstanding() < uint(out.peer.receives) && out.canSend(1)
	}
	return false
}

// A confirmation is the state of the duty to tell the peer that its payload has
// arrived. Any message does that, by its credits.
type confirmation uint8

const (
	confirmationNone confirmation = iota
	confirmationOwed
	confirmationDue
)

// oweConfirmation is called for a message of the peer. One that has finished
// writing may be waiting in Close.
func (c *conn) oweConfirmation(hasPayload bool) {
	in := &c.in
	switch {
	case !hasPayload && in.confirmation == confirmationNone:
	case in.finished:
		in.confirmation = confirmationDue
	default:
		in.confirmation = max(in.confirmation, confirmationOwed)
		c.scheduleConfirmation()
	}
}

func (c *conn) scheduleConfirmation() {
	if !c.confirmScheduled {
		c.confirmScheduled, c.postedWhenScheduled = true, c.out.posted
		c.group.confirmations.add(c)
	}
}

func (c *conn) confirm() {
	c.confirmScheduled = false
	switch {
	case c.in.confirmation != confirmationOwed:
	case c.out.posted != c.postedWhenScheduled: // it is owed for a later message
		c.scheduleConfirmation()
	default:
		c.in.confirmation = confirmationDue
		c.report()
	}
}

func (c *conn) scheduleReview() {
	if !c.reviewScheduled {
		c.reviewScheduled = true
		c.group.reviews.add(c)
	}
}

// review shrinks the Receives that the peer has not needed since the last review,
// and prompts it for the messages that return the larger ones.
func (c *conn) review() {
	c.reviewScheduled = false
	if c.ended != nil {
		c.reclaimPosted()
		return
	}
	in := &c.in
	in.order, in.wish = max(in.wish, minOrder), 0
	if in.order > minOrder {
		c.scheduleReview()
	}
	c.promptUntil = in.messages + receiveDepth
	c.report()
}

// reclaimPosted takes back the buffers of the requests of a connection that has
// ended. What is unread stays.
func (c *conn) reclaimPosted() {
	_ = c.pair.Flush() // it cannot fail
	c.in.releasePosted(&c.group.pool)
	c.out.releaseBuffers(&c.group.pool)
}
