package memory

import (
	"errors"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A Window is the inside of a memory window. A program may bind it again while
// its Invalidate is still under way, so it can have several bindings at once.
// The adapter's Bindings lock guards it.
type Window struct {
	current *Binding // from the post of a Bind to the post of its Invalidate
	spare   []*Binding
	closed  bool
	token   atomic.Uint32

	hasLateKeys bool // never changes

	adapter *device.Adapter
	closer  device.Closer
}

// NewWindow makes an unbound window of h.
func NewWindow(h *device.Adapter) (*Window, error) {
	return device.Create(h, device.Window, func() (*Window, error) {
		w := &Window{adapter: h}
		if err := w.addSpare(); err != nil {
			return nil, err
		}
		_, w.hasLateKeys = w.spare[0].device.(wv.LateKeyWindow)
		return w, nil
	})
}

func (w *Window) addSpare() error {
	device, err := w.adapter.Device.CreateWindow()
	if err == nil {
		w.spare = append(w.spare, &Binding{window: w, device: device})
	}
	return err
}

// Adapter returns the adapter that made w.
func (w *Window) Adapter() *device.Adapter { return w.adapter }

// RemoteToken returns the token of the latest Bind.
func (w *Window) RemoteToken() nd.RemoteToken { return nd.RemoteToken(w.token.Load()) }

// HasLateKeys reports whether the provider makes a key only as it takes the Bind.
func (w *Window) HasLateKeys() bool { return w.hasLateKeys }

// TakeLateKey sets the token of such a window, once the Bind of b has been posted.
func (w *Window) TakeLateKey(b *Binding) {
	w.token.Store(uint32(Token(b.device.(wv.LateKeyWindow).Key())))
}

// Bind begins a binding on the queue pair whose set of bindings is pair. The caller reports
// nd.InvalidDeviceRequest in the request's result. Any other error fails the post.
func (w *Window) Bind(pair *Bindings, region *Region, buffer []byte, rights nd.OpFlags) (*Binding, error) {
	w.adapter.Bindings.Lock()
	defer w.adapter.Bindings.Unlock()
	if err := w.checkBind(region, buffer, rights); err != nil {
		return nil, err
	}
	if len(w.spare) == 0 {
		if err := w.addSpare(); err != nil {
			return nil, err
		}
	}
	b := w.spare[len(w.spare)-1]
	key, err := b.device.Prepare(region.device, buffer, rights)
	if err != nil {
		return nil, err
	}
	w.spare, w.current = w.spare[:len(w.spare)-1], b
	w.token.Store(uint32(Token(key)))
	b.link(pair, &region.bindings)
	return b, nil
}

func (w *Window) checkBind(region *Region, buffer []byte, rights nd.OpFlags) error {
	_, inside := cpu.Within(region.buffer, cpu.Address(buffer), len(buffer))
	switch {
	case w.closed:
		return fault.Closed("memory window")
	case region.device == nil:
		return fault.New(nd.AccessViolation, "the region holds no buffer; call Register first")
	case len(buffer) == 0:
		return fault.New(nd.InvalidBufferSize, "the buffer is empty")
	case !inside:
		return fault.New(nd.AccessViolation, "the %d bytes at %#x are not within the region's %d bytes at %#x",
			len(buffer), cpu.Address(buffer), len(region.buffer), cpu.Address(region.buffer))
	case len(buffer) > w.adapter.Info.MaxWindowSize:
		return fault.Range(nd.InvalidBufferSize, "the window's size", len(buffer), 1, w.adapter.Info.MaxWindowSize)
	case rights&nd.OpAllowWrite != 0 && region.flags&nd.MRAllowLocalWrite == 0:
		return fault.New(nd.AccessViolation, "OpAllowWrite needs a region registered with MRAllowLocalWrite")
	case w.current != nil:
		return fault.New(nd.InvalidDeviceRequest, "the window is bound already; Invalidate it first")
	}
	return nil
}

// Invalidate begins the end of the current binding. Its errors are as Bind's.
func (w *Window) Invalidate(pair *Bindings) (*Binding, error) {
	w.adapter.Bindings.Lock()
	defer w.adapter.Bindings.Unlock()
	b := w.current
	switch {
	case w.closed:
		return nil, fault.Closed("memory window")
	case b == nil:
		return nil, fault.New(nd.InvalidDeviceRequest, "the window is not bound")
	case b.pair != pair:
		return nil, fault.New(nd.InvalidDeviceRequest, "the window is bound to another queue pair")
	}
	w.current = nil
	return b, nil
}

// Failed implements device.Child. A window has no waiters.
func (w *Window) Failed(error) {}

// Close ends the current binding. One whose Invalidate is under way ends with that.
func (w *Window) Close() error {
	return w.closer.Do(w.adapter, w, func() error {
		bound, err := w.revokeAll()
		if bound != nil {
			bound.device.AwaitAccesses()
		}
		return err
	})
}

// revokeAll closes the provider's windows, and returns the binding that was current.
func (w *Window) revokeAll() (bound *Binding, _ error) {
	w.adapter.Bindings.Lock()
	defer w.adapter.Bindings.Unlock()
	w.closed, bound = true, w.current
	if bound != nil {
		w.spare = append(w.spare, bound)
	}
	var errs []error
	for _, b := range w.spare {
		errs = append(errs, b.revoke())
	}
	w.spare = nil
	return bound, errors.Join(errs...)
}
