// Package device is the inside of an adapter: the open device, and the objects
// made from it, which it closes in a safe order and tells of its removal.
package device

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/logqueue"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A Kind is a kind of object. Objects are closed in this order, and told of a
// removal in the reverse, so that waiters hear the cause before its effects.
type Kind uint8

// The kinds of object.
const (
	Listener Kind = iota
	QueuePair
	Connector
	Window
	Region
	SharedReceiveQueue
	CompletionQueue
)

// needsDevice reports whether an object of this kind still uses its device after a removal,
// for example to return results or to be deregistered.
func (k Kind) needsDevice() bool { return k != Listener && k != Connector }

// A Child is an object of an adapter.
type Child interface {
	// Close returns only once the object is closed, whoever began to close it.
	Close() error
	// Failed fails the object's waiters and ends its work, without waiting.
	Failed(cause error)
}

// An Adapter is an open device, with its objects.
type Adapter struct {
	ID       uint64 // tells the adapters of the process apart
	Device   wv.Device
	Info     nd.AdapterInfo
	Provider string
	Local    netip.Addr // the address that it was opened with
	Options  wv.Options

	// Log is never nil, and never used on the data path. It only appends to
	// LogQueue, so any lock may be held. Without a logger, LogQueue is nil.
	Log      *slog.Logger
	LogQueue *logqueue.Queue

	// Bindings guards which window is bound to what.
	Bindings sync.Mutex
	// Ports holds the ports of the adapter's listeners.
	Ports Ports

	// life keeps the device open. Use shares it, and Close holds it alone.
	life   sync.RWMutex
	closed atomic.Bool // set under life

	// removing is held while the objects are told of a removal.
	removing sync.Mutex
	removal  atomic.Pointer[error] // set under removing

	mu         sync.Mutex // guards children and dependents
	children   map[Child]Kind
	dependents int // the children that need the device
}

// Open opens the device that serves local.
func Open(provider wv.Provider, local netip.Addr, options wv.Options) (*Adapter, error) {
	a := &Adapter{Provider: provider.Name(), Local: local, Options: options, children: map[Child]Kind{}}
	a.Log = options.Log().With("provider", a.Provider, "address", local)
	a.LogQueue, options.Logger = logqueue.Of(a.Log), a.Log
	a.life.Lock() // A removal may come before Open returns.
	defer a.life.Unlock()
	device, err := provider.Open(local, options, a)
	if err != nil {
		a.closed.Store(true)
		return nil, err
	}
	a.Device, a.Info = device, device.Info()
	a.addToOpened()
	spin.Retain()
	return a, nil
}

// Use runs f unless the adapter is closed or removed, and holds off Close meanwhile.
func (a *Adapter) Use(f func() error) error {
	a.life.RLock()
	defer a.life.RUnlock()
	if a.closed.Load() {
		return fault.Closed("adapter")
	}
	if err := a.Removal(); err != nil {
		return err
	}
	return f()
}

// Create makes the object that build returns a child of the adapter, until the
// object's Close calls Forget.
func Create[C Child](a *Adapter, kind Kind, build func() (C, error)) (child C, err error) {
	err = a.Use(func() error {
		if err := RetryAfterReclaim(func() (err error) { child, err = build(); return err }); err != nil {
			return err
		}
		a.mu.Lock()
		a.children[child] = kind
		if kind.needsDevice() {
			a.dependents++
		}
		a.mu.Unlock()
		if cause := a.Removal(); cause != nil {
			child.Failed(cause)
		}
		return nil
	})
	return child, err
}

// Forget drops a closed object.
func (a *Adapter) Forget(child Child) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.children[child].needsDevice() {
		a.dependents--
	}
	delete(a.children, child)
	a.releaseIfRemoved()
}

// releaseIfRemoved closes a removed device once no object needs it, since the kernel
// holds up the removal until then. The lock mu is held.
func (a *Adapter) releaseIfRemoved() {
	if a.dependents > 0 || a.removal.Load() == nil || a.closed.Load() {
		return
	}
	go func() {
		a.life.Lock() // which waits for the calls that began before the removal
		a.mu.Lock()
		isUnused := a.dependents == 0 && !a.closed.Load()
		a.mu.Unlock()
		a.life.Unlock()
		if isUnused {
			_ = a.Device.Close() // The adapter's Close reports how that went.
		}
	}()
}

// Removal returns why the device is gone, or nil.
func (a *Adapter) Removal() error {
	if cause := a.removal.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Removed implements wv.DeviceOwner.
func (a *Adapter) Removed(cause error) {
	a.removing.Lock()
	defer a.removing.Unlock()
	if a.removal.Load() != nil {
		return
	}
	a.Log.Warn("device removed", "error", cause)
	a.removal.Store(&cause)
	for _, child := range slices.Backward(a.inClosingOrder()) {
		child.Failed(cause)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.releaseIfRemoved()
}

// Settle returns once every object has been told of a removal that is under way.
// No lock may be held.
func (a *Adapter) Settle() {
	if a.removal.Load() != nil {
		a.removing.Lock()
		defer a.removing.Unlock()
	}
}

// Close closes every object, and then the device.
func (a *Adapter) Close() error {
	defer a.LogQueue.Drain()
	a.life.Lock()
	defer a.life.Unlock()
	if a.closed.Load() {
		return nil
	}
	a.closed.Store(true)
	opened.Delete(a)
	defer a.Log.Debug("adapter closed")
	defer spin.Release()
	var errs []error
	for _, child := range a.inClosingOrder() {
		errs = append(errs, child.Close())
	}
	return errors.Join(append(errs, a.Device.Close())...)
}

func (a *Adapter) inClosingOrder() []Child {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.SortedFunc(maps.Keys(a.children), func(x, y Child) int {
		return cmp.Compare(a.children[x], a.children[y])
	})
}

// A Closer runs an object's teardown once. Other callers wait for it, and get nil.
type Closer struct{ once sync.Once }

// Do runs teardown, and then drops child from its adapter.
func (c *Closer) Do(a *Adapter, child Child, teardown func() error) (err error) {
	c.once.Do(func() {
		err = fault.In("Close", teardown())
		a.Forget(child)
	})
	if !a.closed.Load() { // The adapter's Close waits for the log once, at its end.
		a.LogQueue.Flush()
	}
	return err
}
