package soft

import (
	"maps"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/nd"
)

// A tally counts messages in one direction.
type tally struct{ messages, bytes uint64 }

func (t *tally) count(bytes int) { t.messages, t.bytes = t.messages+1, t.bytes+uint64(bytes) }

// traffic is counted for each pair under its own lock, which costs next to nothing.
type traffic struct {
	sent, received tally
	errors         uint64
}

func (t *traffic) add(other *traffic) {
	t.sent = tally{t.sent.messages + other.sent.messages, t.sent.bytes + other.sent.bytes}
	t.received = tally{t.received.messages + other.received.messages, t.received.bytes + other.received.bytes}
	t.errors += other.errors
}

// counters know a device's pairs, and the traffic of those that are closed.
type counters struct {
	mu     sync.Mutex // guards the rest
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
	c.closed.add(&q.traffic)
}

// Written counts a piece of a peer's Write that has been placed.
func (q *QueuePair) Written(bytes int, last bool) {
	q.write.sge[0].Length = 0 // so that it is not blamed for a later fault
	q.traffic.received.bytes += uint64(bytes)
	if last {
		q.traffic.received.messages++
	}
}

// snapshot returns the open pairs, and the traffic of the others.
func (c *counters) snapshot() (open []*QueuePair, closed traffic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.open)), c.closed
}

// Counters implements wv.Inspector.
func (d *Device) Counters() (nd.Counters, error) {
	open, total := d.counters.snapshot()
	for _, q := range open {
		q.mu.Lock()
		total.add(&q.traffic)
		q.mu.Unlock()
	}
	return nd.Counters{
		nd.CounterMessagesSent: total.sent.messages, nd.CounterBytesSent: total.sent.bytes,
		nd.CounterMessagesReceived: total.received.messages, nd.CounterBytesReceived: total.received.bytes,
		nd.CounterConnectionErrors: total.errors,
	}, nil
}
