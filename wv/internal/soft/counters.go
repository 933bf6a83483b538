package soft

import (
	"maps"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/nd"
)

// A tally counts messages in one direction.
type tally struct{ messages, bytes uint64 }

func (t *tally) count(bytes int) { t.add(1, bytes) }

func (t *tally) add(messages, bytes int) {
	t.messages, t.bytes = t.messages+uint64(messages), t.bytes+uint64(bytes)
}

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

// A ledger knows a device's pairs, and the traffic of those that are closed.
type ledger struct {
	mu     sync.Mutex
	open   map[*QueuePair]struct{}
	closed traffic
}

func (l *ledger) enter(q *QueuePair) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = map[*QueuePair]struct{}{}
	}
	l.open[q] = struct{}{}
}

// close takes over the traffic of a pair that has ended, and so counts no more.
func (l *ledger) close(q *QueuePair) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, q)
	l.closed.add(&q.traffic)
}

// Written counts a piece of a peer's Write that has been placed.
func (q *QueuePair) Written(bytes int, last bool) {
	if q.traffic.received.bytes += uint64(bytes); last {
		q.traffic.received.messages++
	}
}

// Counters implements wv.Inspector.
func (d *Device) Counters() (nd.Counters, error) {
	d.ledger.mu.Lock()
	total, open := d.ledger.closed, slices.Collect(maps.Keys(d.ledger.open))
	d.ledger.mu.Unlock()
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
