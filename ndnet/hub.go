package ndnet

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

// A hub is what the connections and listeners of one local address share: an
// adapter, its registered memory, and its completion queues.
type hub struct {
	key     hubKey
	users   int // guarded by hubs
	adapter *adapter.Adapter
	info    nd.AdapterInfo
	pool    pool

	mu      sync.Mutex
	pollers []*poller
}

type hubKey struct {
	provider string
	local    netip.Addr
}

var hubs = struct {
	sync.Mutex
	open map[hubKey]*hub
}{open: map[hubKey]*hub{}}

// acquireHub returns a hub that stays open until every user has called release.
func acquireHub(provider string, local netip.Addr) (*hub, error) {
	hubs.Lock()
	defer hubs.Unlock()
	key := hubKey{provider, local}
	if h := hubs.open[key]; h != nil {
		if _, err := h.adapter.Query(); err == nil { // or else its device is gone, and may be back
			h.users++
			return h, nil
		}
	}
	a, err := adapter.Open(local, adapter.WithProvider(provider))
	if err != nil {
		return nil, err
	}
	info, err := a.Query()
	if err != nil {
		a.Close()
		return nil, err
	}
	h := &hub{key: key, users: 1, adapter: a, info: info, pool: pool{adapter: a}}
	hubs.open[key] = h
	return h, nil
}

// retain adds a user to a hub that has one.
func (h *hub) retain() {
	hubs.Lock()
	defer hubs.Unlock()
	h.users++
}

func (h *hub) release() {
	hubs.Lock()
	h.users--
	last := h.users == 0
	if last && hubs.open[h.key] == h {
		delete(hubs.open, h.key)
	}
	hubs.Unlock()
	if last {
		for _, p := range h.pollers {
			p.close()
		}
		h.adapter.Close()
	}
}

// seat finds c a poller whose completion queue has room for all of its results.
// Not every device can resize one, so a full queue gets a sibling.
func (h *hub) seat(c *conn) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.pollers {
		if p.join(c) {
			return nil
		}
	}
	p, err := newPoller(h, c)
	if err == nil {
		h.pollers = append(h.pollers, p)
	}
	return err
}

// unseat undoes seat, once c's queue pair is closed.
func (h *hub) unseat(c *conn) {
	p := c.poller
	p.drain()
	h.mu.Lock()
	spare := p.leave(c) == 0 && len(h.pollers) > 1
	if spare {
		h.pollers = slices.DeleteFunc(h.pollers, func(other *poller) bool { return other == p })
	}
	h.mu.Unlock()
	if spare {
		p.close()
	}
}
