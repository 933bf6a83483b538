package ndnet

import (
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	resultsPerConn = receiveDepth + sendDepth
	connsPerQueue  = 512
)

// A connGroup is what the connections of one adapter share: buffers, completion queues and timers.
type connGroup struct {
	adapter *listen.Adapter
	// A software provider holds a message until it is given a buffer. On any other, and
	// in strict mode, Receives lie posted.
	receivesOnDemand bool
	sendsToSocket    bool // a Send succeeds before the peer's host has it
	pool             pool

	reviews, probes schedule

	mu     sync.Mutex // guards the rest, and the members of the queues
	queues []*sharedQueue
	conns  int
	spares []*conn // dialed, and closed by both programs; oldest first
}

// A sharedQueue is a completion queue, and the connections that report to it.
type sharedQueue struct {
	*queue.Dispatcher
	cq       *cq.CompletionQueue
	capacity int // 0 once it has failed
	members  map[*conn]struct{}
}

type groupKey struct {
	adapter      *listen.Adapter
	maxPoolBytes int
}

var groups = struct {
	sync.Mutex
	open map[groupKey]*connGroup
}{open: map[groupKey]*connGroup{}}

// groupOf returns a group that lasts as long as the adapter, of which the caller is a user.
func groupOf(a *listen.Adapter, maxPoolBytes int) *connGroup {
	groups.Lock()
	defer groups.Unlock()
	key := groupKey{a, maxPoolBytes}
	if g := groups.open[key]; g != nil {
		return g
	}
	g := newConnGroup(a, maxPoolBytes)
	groups.open[key] = g
	a.OnClose(func() {
		groups.Lock()
		delete(groups.open, key)
		groups.Unlock()
		g.close()
	})
	return g
}

func newConnGroup(a *listen.Adapter, maxPoolBytes int) *connGroup {
	g := &connGroup{
		adapter:          a,
		receivesOnDemand: a.IsSoftware() && !a.Options().Strict,
		sendsToSocket:    a.Provider() == listen.IWARP || a.IsSoftIWARP(),
		pool:             pool{limit: maxPoolBytes},
		reviews:          schedule{delay: reviewInterval, visit: (*conn).review},
		probes:           schedule{visit: (*conn).probe},
	}
	if !g.receivesOnDemand {
		g.pool.adapter = a.Adapter
	}
	if !a.IsSoftware() { // which notices a dead host by itself
		g.probes.delay = a.Options().KeepAlive / 2
	}
	return g
}

// close frees what is left once the last connection is gone.
func (g *connGroup) close() {
	g.reviews.clear()
	g.probes.clear()
	for _, q := range g.queues {
		q.Close()
	}
	g.pool.close()
}

// add finds c a completion queue that has room for all of its results.
func (g *connGroup) add(c *conn) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.queue, err = g.queueWithRoom(); err != nil {
		return err
	}
	c.queue.members[c] = struct{}{}
	g.conns++
	g.pool.reserveFor(g.conns)
	return nil
}

// queueWithRoom makes another queue when all are full, since not every device can resize one.
//
// On a software provider, a poll of any queue serves the connections of all. With more dispatchers
// than can run, messages then leave the cache before their turn. So beyond one for every two
// processors, a queue grows instead. A server with 2,000 connections gains a sixth.
func (g *connGroup) queueWithRoom() (*sharedQueue, error) {
	if at := slices.IndexFunc(g.queues, func(q *sharedQueue) bool { return len(q.members) < q.capacity }); at >= 0 {
		return g.queues[at], nil
	}
	if g.adapter.IsSoftware() && len(g.queues) >= max(runtime.GOMAXPROCS(0)/2, 1) {
		q := slices.MinFunc(g.queues, func(a, b *sharedQueue) int { return a.capacity - b.capacity })
		if q.Grow((q.capacity+connsPerQueue)*resultsPerConn) == nil { // unless it has failed, or is at the adapter's limit
			q.capacity += connsPerQueue
			return q, nil
		}
	}
	q, err := g.newQueue()
	if err == nil {
		g.queues = append(g.queues, q)
	}
	return q, err
}

func (g *connGroup) newQueue() (_ *sharedQueue, err error) {
	q := &sharedQueue{capacity: min(connsPerQueue, g.adapter.Info.MaxCompletionQueueDepth/resultsPerConn), members: map[*conn]struct{}{}}
	if q.cq, err = g.adapter.CreateCompletionQueue(cq.Config{Depth: q.capacity * resultsPerConn}); err != nil {
		return nil, err
	}
	q.Dispatcher = (*queue.CompletionQueue)(q.cq).Dispatch(
		func(result *nd.Result) { result.QueuePairContext.(*conn).complete(result) },
		func(cause error) { g.abandon(q, cause) })
	return q, nil
}

// abandon ends the connections of a queue that has failed.
func (g *connGroup) abandon(q *sharedQueue, cause error) {
	g.mu.Lock()
	q.capacity = 0
	members := slices.Collect(maps.Keys(q.members))
	g.mu.Unlock()
	for _, c := range members {
		c.mu.Lock()
		c.end(lost(cause))
		c.mu.Unlock()
	}
}

// remove undoes add, once c's queue pair is closed. One empty queue stays, so
// that connections which come and go do not each make one.
func (g *connGroup) remove(c *conn) (last bool) {
	q := c.queue
	q.Drain()
	g.mu.Lock()
	delete(q.members, c)
	g.spares = slices.DeleteFunc(g.spares, func(other *conn) bool { return other == c })
	surplus := len(q.members) == 0 && slices.ContainsFunc(g.queues, func(other *sharedQueue) bool { return other != q && len(other.members) == 0 })
	if surplus {
		g.queues = slices.DeleteFunc(g.queues, func(other *sharedQueue) bool { return other == q })
	}
	g.conns--
	g.pool.reserveFor(g.conns)
	last = g.conns == 0
	g.mu.Unlock()
	if surplus {
		q.Close()
	}
	return last
}
