package ndnet

import (
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

// A connGroup is what the connections of one adapter share: registered buffers
// and completion queues.
type connGroup struct {
	adapter *adapter.Adapter
	info    nd.AdapterInfo
	pool    pool

	mu      sync.Mutex // guards pollers
	pollers []*poller
}

func newConnGroup(a *adapter.Adapter, info nd.AdapterInfo, maxPoolBytes int) *connGroup {
	return &connGroup{adapter: a, info: info, pool: pool{adapter: a, limit: maxPoolBytes}}
}

// close frees what is left once the last connection is gone, ahead of the adapter's Close.
func (g *connGroup) close() {
	for _, p := range g.pollers {
		p.close()
	}
}

// add finds c a poller whose completion queue has room for all of its results.
// Not every device can resize one, so a full queue gets a sibling.
func (g *connGroup) add(c *conn) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.pollers {
		if p.join(c) {
			return nil
		}
	}
	p, err := newPoller(g, c)
	if err == nil {
		g.pollers = append(g.pollers, p)
	}
	return err
}

// remove undoes add, once c's queue pair is closed.
func (g *connGroup) remove(c *conn) {
	p := c.poller
	p.drain()
	g.mu.Lock()
	spare := p.leave(c) == 0 && len(g.pollers) > 1
	if spare {
		g.pollers = slices.DeleteFunc(g.pollers, func(other *poller) bool { return other == p })
	}
	g.mu.Unlock()
	if spare {
		p.close()
	}
}
