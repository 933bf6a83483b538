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
	"github.com/netdirect-go/netdirect/internal/sealed"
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

// A Child is an object of an adapter.
type Child interface {
	// Close returns only once the object is closed, whoever began to close it.
	Close() error
	// Failed fails the object's waiters and ends its work, without waiting.
	Failed(cause error)
}

// An Adapter is an open device, with its objects.
type Adapter struct {
	sealed.Impl
	Device   wv.Device
	Info     nd.AdapterInfo
	Provider string
	Local    netip.Addr // the address that it was opened with

	// Log is never nil, and never used on the data path. It only appends to
	// LogQueue, so any lock may be held. Without a logger, LogQueue is nil.
	Log      *slog.Logger
	LogQueue *logqueue.Queue

	// Bindings guards which window is bound to what.
	Bindings sync.Mutex
	// Ports holds the ports of the adapter's listeners.
	Ports Ports

	life     sync.RWMutex // shared while the device is used, exclusive to close it
	closed   atomic.Bool
	removal  atomic.Pointer[error]
	removing sync.Mutex // held while the objects are told

	mu       sync.Mutex
	children map[Child]Kind
}

// Open opens the device that serves local.
func Open(provider wv.Provider, local netip.Addr, options wv.Options) (*Adapter, error) {
	h := &Adapter{Provider: provider.Name(), Local: local, children: map[Child]Kind{}}
	h.Log = options.Log().With("provider", h.Provider, "address", local)
	h.LogQueue, options.Logger = logqueue.Of(h.Log), h.Log
	device, err := provider.Open(local, options, h)
	if err != nil {
		return nil, err
	}
	h.Device, h.Info = device, device.Info()
	return h, nil
}

// Use runs f unless the adapter is closed or removed, and holds off Close meanwhile.
func (h *Adapter) Use(f func() error) error {
	h.life.RLock()
	defer h.life.RUnlock()
	if h.closed.Load() {
		return fault.Closed("adapter")
	}
	if err := h.Removal(); err != nil {
		return err
	}
	return f()
}

// Create adopts the object that build returns. The object calls Forget at the
// end of its Close.
func Create[C Child](h *Adapter, kind Kind, build func() (C, error)) (child C, err error) {
	err = h.Use(func() error {
		if child, err = build(); err != nil {
			return err
		}
		h.mu.Lock()
		h.children[child] = kind
		h.mu.Unlock()
		if cause := h.Removal(); cause != nil {
			child.Failed(cause)
		}
		return nil
	})
	return child, err
}

// Forget drops a closed object.
func (h *Adapter) Forget(child Child) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.children, child)
}

// Removal returns why the device is gone, or nil.
func (h *Adapter) Removal() error {
	if cause := h.removal.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Removed implements wv.DeviceOwner.
func (h *Adapter) Removed(cause error) {
	h.removing.Lock()
	defer h.removing.Unlock()
	if h.removal.CompareAndSwap(nil, &cause) {
		h.Log.Warn("device removed", "error", cause)
		for _, child := range slices.Backward(h.inClosingOrder()) {
			child.Failed(cause)
		}
	}
}

// Settle returns once every object has been told of a removal that is under way.
// No lock may be held.
func (h *Adapter) Settle() {
	if h.removal.Load() != nil {
		h.removing.Lock()
		defer h.removing.Unlock()
	}
}

// Close closes every object, and then the device.
func (h *Adapter) Close() error {
	defer h.LogQueue.Drain()
	h.life.Lock()
	defer h.life.Unlock()
	if h.closed.Load() {
		return nil
	}
	h.closed.Store(true)
	defer h.Log.Debug("adapter closed")
	var errs []error
	for _, child := range h.inClosingOrder() {
		errs = append(errs, child.Close())
	}
	return errors.Join(append(errs, h.Device.Close())...)
}

func (h *Adapter) inClosingOrder() []Child {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Keys(h.children), func(a, b Child) int {
		return cmp.Compare(h.children[a], h.children[b])
	})
}

// A Closer runs an object's teardown once. Other callers wait for it, and get nil.
type Closer struct{ once sync.Once }

// Do runs teardown, and then drops child from h.
func (c *Closer) Do(h *Adapter, child Child, teardown func() error) (err error) {
	c.once.Do(func() {
		err = fault.In("Close", teardown())
		h.Forget(child)
	})
	if !h.closed.Load() { // The adapter's Close waits for the log once, at its end.
		h.LogQueue.Flush()
	}
	return err
}
