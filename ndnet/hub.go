package ndnet

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
)

// recheckInterval spaces out the looks at who has a hub's address, which list all of the host's.
const recheckInterval = time.Second

// A hub is what the connections and listeners of one local address share: an
// adapter, its registered memory, and its completion queues.
type hub struct {
	key     hubKey
	users   int       // guarded by hubs
	checked time.Time // when it last had its address; guarded by hubs
	adapter *adapter.Adapter
	info    nd.AdapterInfo
	conns   *connGroup

	removal atomic.Pointer[error] // why the device is gone
}

type hubKey struct {
	provider     string
	local        netip.Addr
	maxPoolBytes int
	// Options are functions, which cannot be compared, so their slice stands for them.
	firstOption *adapter.Option
	optionCount int
}

func (s settings) hubKey(local netip.Addr) hubKey {
	key := hubKey{provider: s.provider, local: local, maxPoolBytes: s.maxPoolBytes, optionCount: len(s.options)}
	if len(s.options) > 0 {
		key.firstOption = &s.options[0]
	}
	return key
}

var hubs = struct {
	sync.Mutex
	open map[hubKey]*hub
}{open: map[hubKey]*hub{}}

// acquireHub returns a hub that stays open until every user has called release.
func acquireHub(s settings, local netip.Addr) (*hub, error) {
	hubs.Lock()
	defer hubs.Unlock()
	key := s.hubKey(local)
	if h := hubs.open[key]; h != nil && h.isCurrent() {
		h.users++
		return h, nil
	}
	delete(hubs.open, key)
	a, err := adapter.Open(local, s.adapterOptions()...)
	if err != nil {
		return nil, err
	}
	h := &hub{key: key, users: 1, checked: time.Now(), adapter: a}
	if h.info, err = a.Query(); err == nil && drivesDevices(a.Provider()) {
		err = h.closeOnRemoval()
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	h.conns = newConnGroup(a, h.info, s.maxPoolBytes)
	hubs.open[key] = h
	return h, nil
}

// isCurrent reports whether Open would still give h's address to h's adapter. Devices
// come and go, and addresses move, while old connections keep a hub open.
func (h *hub) isCurrent() bool {
	if _, err := h.adapter.Query(); err != nil {
		return false
	}
	if h.key.local.IsLoopback() || time.Since(h.checked) < recheckInterval {
		return true
	}
	h.checked = time.Now()
	isLocal := func(a netip.Addr) bool { return a.WithZone("") == h.key.local.WithZone("") }
	switch {
	case h.adapter.Provider() == providerIBV:
		own, err := h.adapter.QueryAddressList()
		return err != nil || slices.ContainsFunc(own, isLocal)
	case h.key.provider == "":
		ofDevices, _ := providerAddresses(providerIBV) // without which nothing is known to have changed
		return !slices.ContainsFunc(ofDevices, isLocal)
	}
	return true
}

// closeOnRemoval has the adapter closed as soon as its device is removed. The kernel
// waits for that, and a program may take for ever to close its failed connections.
func (h *hub) closeOnRemoval() error {
	unused, err := h.adapter.CreateCompletionQueue(cq.Config{Depth: 1})
	if err != nil {
		return err
	}
	go func() {
		if err := unused.Notify(context.Background(), nd.NotifyAny); nd.StatusOf(err) == nd.DeviceRemoved {
			h.removal.Store(&err)
			h.adapter.Close()
		}
	}()
	return nil
}

// blame returns the device's removal in place of an error that comes of it.
func (h *hub) blame(err error) error {
	if removal := h.removal.Load(); removal != nil {
		return *removal
	}
	return err
}

// retire keeps new users from h, whose address has moved to another adapter.
func (h *hub) retire() {
	hubs.Lock()
	defer hubs.Unlock()
	if hubs.open[h.key] == h {
		delete(hubs.open, h.key)
	}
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
		h.conns.close()
		h.adapter.Close()
	}
}
