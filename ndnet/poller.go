package ndnet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	resultsPerConn = receiveDepth + sendDepth
	connsPerPoller = 512
	// restTime is how often the watcher looks whether callers still poll.
	restTime = time.Millisecond
)

// A poller hands the results of one completion queue to its connections.
//
// While there is traffic, a blocked Read or Write does that itself (await.go).
// Otherwise the watcher goroutine does, woken by Notify. Arming the queue makes
// every message cost a wake-up, so while callers poll, the watcher rests on a
// timer instead. It is always either armed or resting.
type poller struct {
	queue    *cq.CompletionQueue
	capacity int
	budget   spin.Budget

	polling sync.Mutex // keeps results in order; taken before a conn's lock
	results [32]nd.Result

	mu       sync.Mutex // taken after a conn's lock
	conns    map[*conn]struct{}
	failure  error
	armed    bool
	led      bool         // a caller polls now
	spinning bool         // one has, and has not found the queue idle
	turns    uint64       // counts the leaders
	woken    atomic.Int32 // callers that were woken, and have not run yet
	sleepers *waiter      // the newest of those that might lead

	port         nd.CompletionPort
	notify, tick nd.Overlapped
	rest         *time.Timer
	stopped      chan struct{}
}

func newPoller(g *connGroup, first *conn) (*poller, error) {
	capacity := min(connsPerPoller, g.info.MaxCompletionQueueDepth/resultsPerConn)
	queue, err := g.adapter.CreateCompletionQueue(cq.Config{Depth: capacity * resultsPerConn})
	if err != nil {
		return nil, err
	}
	p := &poller{queue: queue, capacity: capacity, conns: map[*conn]struct{}{first: {}}, stopped: make(chan struct{})}
	first.poller, p.notify.Port = p, &p.port
	p.rest = time.AfterFunc(restTime, func() { p.port.Post(&p.tick) })
	go p.watch()
	return p, nil
}

func (p *poller) join(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.conns) == p.capacity || p.failure != nil {
		return false
	}
	p.conns[c], c.poller = struct{}{}, p
	return true
}

func (p *poller) leave(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
}

func (p *poller) isEmpty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.conns) == 0
}

func (p *poller) close() {
	p.port.Close()
	<-p.stopped
	p.rest.Stop()
	p.queue.Close()
}

// poll hands out one batch of results. The polling lock is held.
func (p *poller) poll() int {
	n := p.queue.GetResults(p.results[:])
	for i := range n {
		result := &p.results[i]
		result.QueuePairContext.(*conn).complete(result)
		result.QueuePairContext = nil
	}
	return n
}

// drain hands out at least the results that are in the queue now.
func (p *poller) drain() {
	p.polling.Lock()
	defer p.polling.Unlock()
	for left := p.capacity * resultsPerConn; left > 0 && p.poll() == len(p.results); {
		left -= len(p.results)
	}
}

// arm has the next result wake the watcher. The lock is held.
func (p *poller) arm() {
	if p.spinning = false; p.armed {
		return
	}
	p.armed = true
	if err := p.queue.NotifyAsync(nd.NotifyAny, &p.notify); nd.StatusOf(err) != nd.Pending {
		p.failure = err
		p.port.Post(&p.notify)
	}
}

func (p *poller) watch() {
	defer close(p.stopped)
	var turns uint64
	for {
		event, err := p.port.Wait(context.Background())
		if err != nil {
			return
		}
		if event == &p.tick {
			turns = p.ticked(turns)
		} else if err := p.notified(); err != nil {
			p.abandon(err)
			return
		}
	}
}

// ticked arms the queue if no caller has polled since the last tick.
func (p *poller) ticked(lastTurns uint64) (turns uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.armed:
	case p.led || p.turns != lastTurns:
		p.rest.Reset(restTime)
	default:
		p.arm()
	}
	return p.turns
}

func (p *poller) notified() error {
	p.drain() // even beside a leader, because these results will not notify again
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure == nil {
		p.failure = p.notify.Err()
	}
	if p.failure != nil {
		return p.failure
	}
	if p.armed = false; p.led || p.spinning {
		p.rest.Reset(restTime)
	} else {
		p.arm()
	}
	return nil
}

// abandon ends the connections of a queue that has failed.
func (p *poller) abandon(cause error) {
	p.mu.Lock()
	conns := slices.Collect(maps.Keys(p.conns))
	p.mu.Unlock()
	for _, c := range conns {
		c.mu.Lock()
		c.end(lost(cause))
		c.mu.Unlock()
	}
}
