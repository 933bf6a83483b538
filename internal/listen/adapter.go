package listen

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/base/background"
	core "github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// recheckInterval spaces out the looks at who has an adapter's address, which list all of the host's.
const recheckInterval = time.Second

// A Cache holds open adapters, so that the connections and listeners of one local
// address share one. Its zero value is ready to use.
type Cache struct {
	// CloseRemoved has an adapter closed as soon as its device is removed. The kernel
	// waits for that, and a program may take for ever to close its failed connections.
	CloseRemoved bool

	mu   sync.Mutex // guards open, and the adapters' users, checked and onClose
	open map[adapterKey]*Adapter
}

type adapterKey struct {
	provider  string
	local     netip.Addr
	namespace uint64 // of the calling thread, unless local is loopback, whose adapters serve in any
	// Options are functions, which cannot be compared, so their slice stands for them.
	firstOption *adapter.Option
	optionCount int
}

// An Adapter counts its users. The last one's Release closes it.
type Adapter struct {
	*adapter.Adapter
	Info nd.AdapterInfo

	cache   *Cache
	key     adapterKey
	users   int
	checked time.Time // when it last had its address
	onClose []func()
	removal atomic.Pointer[error] // why the device is gone
}

// Borrow returns an adapter that stays the program's to close.
func Borrow(a *adapter.Adapter) (*Adapter, error) {
	const programAndCaller = 2
	info, err := a.Query()
	if err != nil {
		return nil, err
	}
	return &Adapter{Adapter: a, Info: info, cache: new(Cache), users: programAndCaller}, nil
}

// add takes over an adapter, and returns it with one user. The lock is held.
func (c *Cache) add(key adapterKey, opened *adapter.Adapter) (_ *Adapter, err error) {
	a := &Adapter{Adapter: opened, cache: c, key: key, users: 1, checked: time.Now()}
	if a.Info, err = a.Query(); err == nil && c.CloseRemoved && DrivesDevices(a.Provider()) {
		err = a.closeOnRemoval()
	}
	if err != nil {
		opened.Close()
		return nil, err
	}
	if c.open == nil {
		c.open = map[adapterKey]*Adapter{}
	}
	c.open[key] = a
	return a, nil
}

// isCurrent reports whether Open would still give a's address to a. Devices come and go,
// and addresses move, while old connections keep an adapter open.
func (a *Adapter) isCurrent() bool {
	if _, err := a.Query(); err != nil {
		return false
	}
	if a.key.local.IsLoopback() || time.Since(a.checked) < recheckInterval {
		return true
	}
	a.checked = time.Now()
	isLocal := func(ip netip.Addr) bool { return ip.WithZone("") == a.key.local.WithZone("") }
	switch {
	case a.Provider() == IBV:
		own, err := a.QueryAddressList()
		return err != nil || slices.ContainsFunc(own, isLocal)
	case a.key.provider == "":
		ofDevices, _ := providerAddresses(IBV) // without which nothing is known to have changed
		return !slices.ContainsFunc(ofDevices, isLocal)
	}
	return true
}

func (a *Adapter) closeOnRemoval() error {
	unused, err := a.CreateCompletionQueue(cq.Config{Depth: 1})
	if err != nil {
		return err
	}
	background.Go(func() {
		if err := unused.Notify(context.Background(), nd.NotifyAny); nd.StatusOf(err) == nd.DeviceRemoved {
			a.removal.Store(&err)
			a.Close()
		}
	})
	return nil
}

// blame returns the device's removal in place of an error that comes of it.
func (a *Adapter) blame(err error) error {
	if removal := a.removal.Load(); removal != nil {
		return *removal
	}
	return err
}

// Options returns those that the adapter was opened with.
func (a *Adapter) Options() *wv.Options { return &core.Of(a.Adapter).Options }

// IsSoftware reports whether a's provider is a wv.StreamDevice.
func (a *Adapter) IsSoftware() bool {
	_, isStream := core.Of(a.Adapter).Device.(wv.StreamDevice)
	return isStream
}

// IsIWARPDevice reports whether a is an iWARP device of provider ibv.
func (a *Adapter) IsIWARPDevice() bool {
	if a.Provider() != IBV {
		return false
	}
	port, _ := a.QueryPort() // without which it counts as another kind
	return len(port.GIDs) > 0 && port.GIDs[0].Type == nd.GIDIWARP
}

// IsSoftIWARP reports whether a is a device of Linux's siw.
func (a *Adapter) IsSoftIWARP() bool {
	const vendorSIW = 0x626d74
	return a.Info.VendorId == vendorSIW
}

// retire keeps new users from a, whose address has moved to another adapter.
func (a *Adapter) retire() {
	a.cache.mu.Lock()
	defer a.cache.mu.Unlock()
	a.leaveCache()
}

func (a *Adapter) leaveCache() {
	if a.cache.open[a.key] == a {
		delete(a.cache.open, a.key)
	}
}

// OnClose has the last Release call f before it closes the adapter. The caller is a user.
func (a *Adapter) OnClose(f func()) {
	a.cache.mu.Lock()
	defer a.cache.mu.Unlock()
	a.onClose = append(a.onClose, f)
}

// Retain adds a user. The caller is one already.
func (a *Adapter) Retain() {
	a.cache.mu.Lock()
	defer a.cache.mu.Unlock()
	a.users++
}

// Release removes a user.
func (a *Adapter) Release() {
	a.cache.mu.Lock()
	a.users--
	last := a.users == 0
	if last {
		a.leaveCache()
	}
	a.cache.mu.Unlock()
	if !last {
		return
	}
	for _, f := range a.onClose {
		f()
	}
	a.Close() // which fails only if the device is gone, and frees it even so
}
