package ndnet

import (
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// A connGroup is what the connections of one adapter share: registered buffers,
// completion queues and timers.
type connGroup struct {
	adapter *adapter.Adapter
	info    nd.AdapterInfo
	// On shm a Send is in the peer's reach once it is posted, and has a result only
	// when the peer runs. Elsewhere the result says that it has left this process.
	postDelivers bool
	pool         pool

	confirmations, reviews schedule

	mu      sync.Mutex // guards the rest
	pollers []*poller
	conns   int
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
	g := newConnGroup(a.Adapter, a.Info, maxPoolBytes)
	groups.open[key] = g
	a.OnClose(func() {
		groups.Lock()
		delete(groups.open, key)
		groups.Unlock()
		g.close()
	})
	return g
}

func newConnGroup(a *adapter.Adapter, info nd.AdapterInfo, maxPoolBytes int) *connGroup {
	return &connGroup{
		adapter:       a,
		info:          info,
		postDelivers:  a.Provider() == listen.SHM,
		pool:          pool{adapter: a, limit: maxPoolBytes},
		confirmations: schedule{delay: confirmDelay, visit: (*conn).confirm},
		reviews:       schedule{delay: reviewInterval, visit: (*conn).review},
	}
}

// close frees what is left once the last connection is gone.
func (g *connGroup) close() {
	g.confirmations.clear()
	g.reviews.clear()
	for _, p := range g.pollers {
		p.close()
	}
	g.pool.close()
}

// add finds c a poller whose completion queue has room for all of its results.
// Not every device can resize one, so a full queue gets a sibling.
func (g *connGroup) add(c *conn) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.ContainsFunc(g.pollers, func(p *poller) bool { return p.join(c) }) {
		p, err := newPoller(g, c)
		if err != nil {
			return err
		}
		g.pollers = append(g.pollers, p)
	}
	g.conns++
	g.pool.reserveFor(g.conns)
	return nil
}

// remove undoes add, once c's queue pair is closed. One empty poller stays, so
// that connections which come and go do not each make a completion queue.
func (g *connGroup) remove(c *conn) (last bool) {
	p := c.poller
	p.drain()
	g.mu.Lock()
	p.leave(c)
	surplus := p.isEmpty() && slices.ContainsFunc(g.pollers, func(other *poller) bool { return other != p && other.isEmpty() })
	if surplus {
		g.pollers = slices.DeleteFunc(g.pollers, func(other *poller) bool { return other == p })
	}
	g.conns--
	g.pool.reserveFor(g.conns)
	last = g.conns == 0
	g.mu.Unlock()
	if surplus {
		p.close()
	}
	return last
}
