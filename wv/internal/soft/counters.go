package soft

import (
	"maps"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/nd"
)

// A Tally counts messages in one direction.
type Tally struct{ Messages, Bytes uint64 }

// Count adds a message.
func (t *Tally) Count(bytes int) {
	t.Messages++
	t.Bytes += uint64(bytes)
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally {
	return Tally{t.Messages + other.Messages, t.Bytes + other.Bytes}
}

type traffic struct {
	sent, received Tally
	errors         uint64
}

// add adds what a pair has counted under its own lock, which costs it next to nothing.
func (t *traffic) add(q *QueuePair) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.link == nil {
		return
	}
	t.sent = t.sent.Plus(q.parts.Requester.sent).Plus(q.parts.Responder.sent)
	t.received = t.received.Plus(q.parts.Requester.received).Plus(q.parts.Receiver.received).Plus(q.parts.Responder.received)
	if link, ok := q.link.(LendingLink); ok {
		sent, received := link.DirectTraffic()
		t.sent, t.received = t.sent.Plus(sent), t.received.Plus(received)
	}
	if cause := q.parts.Ending.cause; cause != nil && nd.StatusOf(cause) != nd.ConnectionDisconnected {
		t.errors++
	}
}

// counters know a device's pairs, and the traffic of those that are closed.
type counters struct {
	mu     sync.Mutex // guards the rest, and comes before a pair's lock
	open   map[*QueuePair]struct{}
	closed traffic
}

func (c *counters) add(q *QueuePair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[*QueuePair]struct{}{}
	}
	c.open[q] = struct{}{}
}

// remove takes over the traffic of a pair that has ended, and so counts no more.
func (c *counters) remove(q *QueuePair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, q)
	c.closed.add(q)
}

// Counters implements wv.Inspector.
func (d *Device) Counters() (nd.Counters, error) {
	d.counters.mu.Lock()
	open, total := slices.Collect(maps.Keys(d.counters.open)), d.counters.closed
	d.counters.mu.Unlock()
	for _, q := range open {
		total.add(q)
	}
	return nd.Counters{
		nd.CounterMessagesSent: total.sent.Messages, nd.CounterBytesSent: total.sent.Bytes,
		nd.CounterMessagesReceived: total.received.Messages, nd.CounterBytesReceived: total.received.Bytes,
		nd.CounterConnectionErrors: total.errors,
	}, nil
}
