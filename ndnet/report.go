package ndnet

import (
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// This file decides when to send something without payload.

// reviewInterval is how often Receives shrink to what the peer has lately needed.
const reviewInterval = 2 * time.Second

// report sends what the peer needs to hear.
func (c *conn) report() {
	for c.ended == nil && c.out.announced&flagClosed == 0 && c.shouldReport() {
		if _, err := c.send(nil); err != nil {
			c.end(lost(err))
		}
	}
}

// shouldReport keeps the last credit for giving credits back, so that the two
// sides cannot wait for each other.
func (c *conn) shouldReport() bool {
	in, out := &c.in, &c.out
	switch {
	case in.owed.receives >= receiveDepth/2, out.flags&flagClosed != 0:
		return out.canSend(0)
	case in.owed.window >= window/4, out.flags != out.announced:
		return out.canSend(1)
	case in.messages < c.promptUntil && in.largestPosted() > in.order:
		// A posted buffer comes back only with a message in it, and the peer must answer
		// once it owes half of its credits.
		return 2*out.creditsOut() < uint(out.peer.receives) && out.canSend(1)
	}
	return false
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

// probe is a card's keep-alive. It Writes no bytes, which needs no credit, no rights and
// nothing of the peer's process. If the peer's host is gone, that ends the connection.
func (c *conn) probe() {
	const anyToken = 1 // No device looks it up, but some refuse 0.
	if c.ended != nil {
		return
	}
	isIdle := c.out.outstandingRequests() == 0 && c.in.messages == c.messagesAtProbe
	if isIdle && c.pair.Write(nil, nil, 0, nd.RemoteToken(anyToken), 0) == nil {
		c.out.probes = 1
	}
	c.messagesAtProbe = c.in.messages
	c.group.probes.add(c)
}
