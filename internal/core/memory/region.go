// Package memory is the inside of memory regions and windows: which buffer is
// registered, and which window is bound to what.
package memory

import (
	"context"
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Token returns the token for a key: ND2 holds it in network order.
func Token(key wv.Key) nd.RemoteToken { return nd.RemoteToken(bits.ReverseBytes32(uint32(key))) }

// Key is the inverse of Token.
func Key(token nd.RemoteToken) wv.Key { return wv.Key(bits.ReverseBytes32(uint32(token))) }

// A Region is the inside of a memory region.
type Region struct {
	mu     sync.Mutex // held for the whole of a registration or deregistration
	closed bool
	block  *sharedmem.Block // holds the buffer, if that came from Alloc

	// Changing these takes both mu and the adapter's Bindings lock.
	device wv.Region // nil unless registered
	buffer []byte
	flags  nd.MRFlags

	local, remote atomic.Uint32
	bindings      Bindings

	tasks   overlapped.Tasks
	cached  *entry // nil unless a cache owns the region
	adapter *device.Adapter
	closer  device.Closer
}

// NewRegion makes a region of h, with no buffer yet.
func NewRegion(h *device.Adapter) (*Region, error) {
	return device.Create(h, device.Region, func() (*Region, error) { return &Region{adapter: h}, nil })
}

// Adapter returns the adapter that made r.
func (r *Region) Adapter() *device.Adapter { return r.adapter }

// LocalToken returns 0 unless a buffer is registered.
func (r *Region) LocalToken() nd.LocalToken { return nd.LocalToken(r.local.Load()) }

// RemoteToken returns 0 unless a buffer is registered.
func (r *Region) RemoteToken() nd.RemoteToken { return nd.RemoteToken(r.remote.Load()) }

// Register registers buffer with flags, both of which are checked.
func (r *Region) Register(buffer []byte, flags nd.MRFlags) error {
	return device.RetryAfterReclaim(func() error { return r.register(buffer, flags) })
}

func (r *Region) register(buffer []byte, flags nd.MRFlags) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return fault.Closed("memory region")
	case r.adapter.Removal() != nil:
		return r.adapter.Removal()
	case r.device != nil:
		return fault.New(nd.InvalidDeviceState, "the region holds a buffer of %d bytes already; call Deregister first", len(r.buffer))
	}
	if err := checkAllocation(buffer); err != nil {
		return err
	}
	block := sharedmem.Retain(buffer)
	device, err := r.adapter.Device.Register(buffer, flags)
	if err != nil {
		block.Release()
		return err
	}
	r.adapter.Bindings.Lock()
	r.device, r.buffer, r.flags, r.block = device, buffer, flags, block
	r.adapter.Bindings.Unlock()
	r.local.Store(uint32(device.LocalKey()))
	r.remote.Store(uint32(Token(device.RemoteKey())))
	return nil
}

// checkAllocation refuses a slice that was rounded out to whole pages, as ND programs in C
// do. Requests would reach other objects through it.
func checkAllocation(buffer []byte) error {
	if a, ok := addrspace.AllocationOf(buffer); ok && cpu.Address(buffer)+uint64(len(buffer)) > a.Address+uint64(a.Size) {
		return fault.New(nd.AccessViolation,
			"the %d bytes at %#x reach past Go's allocation of %d bytes at %#x; register the slice as it is, or take whole pages from mr.Alloc",
			len(buffer), cpu.Address(buffer), a.Size, a.Address)
	}
	return nil
}

// CanDeregister returns the error that Deregister would refuse with.
func (r *Region) CanDeregister() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.adapter.Bindings.Lock()
	defer r.adapter.Bindings.Unlock()
	return r.obstacle()
}

func (r *Region) obstacle() error {
	switch {
	case r.closed:
		return fault.Closed("memory region")
	case r.cached != nil:
		return errCached
	case r.device == nil:
		return fault.New(nd.InvalidDeviceState, "the region holds no buffer")
	case len(r.bindings.set) > 0:
		return fault.New(nd.DeviceBusy,
			"memory windows are still bound to the region (%d); close them, or Invalidate them and await the results",
			len(r.bindings.set))
	}
	return nil
}

// Deregister gives the buffer back, unless a window is bound to it. After a failure
// the region is as it was.
func (r *Region) Deregister() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.adapter.Bindings.Lock()
	if err := r.obstacle(); err != nil {
		r.adapter.Bindings.Unlock()
		return err
	}
	buffer := r.buffer
	device := r.detach()
	r.adapter.Bindings.Unlock()
	if err := device.Close(); err != nil {
		r.adapter.Bindings.Lock()
		r.device, r.buffer = device, buffer
		r.adapter.Bindings.Unlock()
		return err
	}
	r.release()
	return nil
}

func (r *Region) detach() (device wv.Region) {
	device, r.device, r.buffer = r.device, nil, nil
	return device
}

// release follows the Close of the provider's region.
func (r *Region) release() {
	r.local.Store(0)
	r.remote.Store(0)
	r.block.Release()
	r.block = nil
}

// Async runs work for ov on a goroutine, unless check refuses the call.
func (r *Region) Async(op string, ov *nd.Overlapped, check, work func() error) error {
	return overlapped.Start(op, ov, func() error {
		if err := check(); err != nil {
			return err
		}
		r.tasks.Go(op, ov, func(ctx context.Context) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return work()
		})
		return nil
	})
}

// Cancel cancels the calls that have not begun their work, and awaits the others.
func (r *Region) Cancel() { r.tasks.Cancel(overlapped.ErrCanceled) }

// Failed implements device.Child.
func (r *Region) Failed(cause error) { r.tasks.Interrupt(cause) }

// Close unbinds the region's windows and deregisters its buffer.
func (r *Region) Close() error {
	if r.cached != nil {
		return fault.In("Close", errCached)
	}
	return r.closer.Do(r.adapter, r, r.tearDown)
}

func (r *Region) tearDown() error {
	r.tasks.Cancel(fault.Closing("memory region"))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.adapter.Bindings.Lock()
	device := r.detach()
	r.adapter.Bindings.Unlock()
	err := r.bindings.RevokeAll(r.adapter)
	if device != nil {
		err = errors.Join(err, device.Close())
		r.release()
	}
	return err
}
