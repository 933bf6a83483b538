// Package mr has memory regions and memory windows. A region makes a buffer usable in
// requests. A window grants a part of a region to one peer for a while. A [Cache] keeps
// buffers registered between their uses.
//
// Any Go memory can be registered. Memory from [Alloc] is faster between
// processes of one host, and is no work for the garbage collector.
package mr

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	allFlags = nd.MRAllowRemoteWrite | nd.MRAllowRemoteRead | nd.MRRDMAReadSink | nd.MRAllowRemoteAtomic | nd.MRDoNotSecureVM
	// Each of these lets the device write, so it implies MRAllowLocalWrite.
	writingFlags = nd.MRAllowRemoteWrite | nd.MRRDMAReadSink | nd.MRAllowRemoteAtomic
)

// A MemoryRegion is IND2MemoryRegion. An adapter creates it. It holds one buffer
// at a time, for all of the adapter's queue pairs. Its methods are safe for
// concurrent use.
type MemoryRegion memory.Region

func (r *MemoryRegion) inner() *memory.Region { return (*memory.Region)(r) }

func (r *MemoryRegion) isMissing() bool { return r == nil || r.inner().Adapter() == nil }

// Register makes buffer usable in requests, and keeps it alive until
// Deregister. A buffer may be in several regions at once. Remote rights hold for
// the peers of all the adapter's queue pairs; a window grants less.
//
// All of the buffer must be mapped. It must be writable if the flags allow any writing. On
// Go's heap, it must lie within one allocation. Otherwise Register fails with
// [nd.AccessViolation]. On macOS, only the first and the last byte are checked.
//
// On a verbs device the pages count against the locked-memory limit, and going
// over it fails with [nd.InsufficientResources].
func (r *MemoryRegion) Register(buffer []byte, flags nd.MRFlags) error {
	if r.isMissing() {
		return fault.Missing("Register", "memory region")
	}
	err := checkRegistration(r.inner().Adapter(), buffer, flags)
	if err == nil {
		err = r.inner().Register(buffer, withImplied(flags))
	}
	return fault.In("Register", err)
}

// RegisterAsync starts a Register that completes ov.
func (r *MemoryRegion) RegisterAsync(buffer []byte, flags nd.MRFlags, ov *nd.Overlapped) error {
	if r.isMissing() {
		return overlapped.Refuse("Register", ov, fault.Missing("Register", "memory region"))
	}
	return r.inner().Async("Register", ov,
		func() error { return checkRegistration(r.inner().Adapter(), buffer, flags) },
		func() error { return r.Register(buffer, flags) })
}

func withImplied(flags nd.MRFlags) nd.MRFlags {
	if flags&writingFlags != 0 {
		flags |= nd.MRAllowLocalWrite
	}
	return flags
}

func checkRegistration(adapter *device.Adapter, buffer []byte, flags nd.MRFlags) error {
	switch {
	case buffer == nil:
		return fault.New(nd.InvalidParameter, "the buffer is nil")
	case len(buffer) == 0:
		return fault.New(nd.InvalidBufferSize, "the buffer is empty")
	case flags&^allFlags != 0:
		return fault.New(nd.InvalidParameter, "%v is not among the flags of a region", flags&^allFlags)
	case flags&nd.MRAllowRemoteAtomic != 0 && adapter.Info.AdapterFlags&nd.AdapterAtomics == 0:
		return fault.New(nd.NotSupported, "the adapter lacks AdapterAtomics, so it cannot grant MRAllowRemoteAtomic")
	}
	return fault.Range(nd.InvalidParameter, "the buffer's size", len(buffer), 1, adapter.Info.MaxRegistrationSize)
}

// Deregister ends the registration. Once it returns, the SDK no longer touches the buffer, and
// a request that still needs the buffer fails with [nd.AccessViolation].
//
// Deregister fails with [nd.DeviceBusy] while a window is bound to the region. After any
// failure the buffer is still registered, and the call may be repeated.
func (r *MemoryRegion) Deregister() error {
	if r.isMissing() {
		return fault.Missing("Deregister", "memory region")
	}
	return fault.In("Deregister", r.inner().Deregister())
}

// DeregisterAsync starts a Deregister that completes ov.
func (r *MemoryRegion) DeregisterAsync(ov *nd.Overlapped) error {
	if r.isMissing() {
		return overlapped.Refuse("Deregister", ov, fault.Missing("Deregister", "memory region"))
	}
	return r.inner().Async("Deregister", ov, r.inner().CanDeregister, r.Deregister)
}

// GetLocalToken returns the token for SGEs in the buffer, or 0 if there is none.
func (r *MemoryRegion) GetLocalToken() nd.LocalToken {
	if r.isMissing() {
		return 0
	}
	return r.inner().LocalToken()
}

// GetRemoteToken returns the token that a peer needs for any access to the
// buffer, or 0 if there is none.
func (r *MemoryRegion) GetRemoteToken() nd.RemoteToken {
	if r.isMissing() {
		return 0
	}
	return r.inner().RemoteToken()
}

// SGE returns the scatter/gather entry for part, which is a slice of the region's buffer. A
// request that reaches outside that buffer fails with [nd.AccessViolation].
func (r *MemoryRegion) SGE(part []byte) nd.SGE {
	return nd.SGE{Buffer: part, MemoryRegionToken: r.GetLocalToken()}
}

// Remote returns what a peer needs to reach part, which is a slice of the region's buffer. The
// token opens the whole buffer. Use a window to grant less.
func (r *MemoryRegion) Remote(part []byte) nd.RemoteBuffer {
	return nd.RemoteBuffer{Address: Address(part), Length: len(part), Token: r.GetRemoteToken()}
}

// CancelOverlappedRequests returns once every Async call has completed. A call whose work had
// not begun gets [nd.Canceled]. The others finish normally.
func (r *MemoryRegion) CancelOverlappedRequests() error {
	if r.isMissing() {
		return fault.Missing("CancelOverlappedRequests", "memory region")
	}
	r.inner().Cancel()
	return nil
}

// GetOverlappedResult returns the outcome of ov's call. While that is under
// way, it waits if told to, and otherwise returns [nd.Pending].
func (r *MemoryRegion) GetOverlappedResult(ov *nd.Overlapped, wait bool) error {
	return overlapped.Result(ov, wait)
}

// Close unbinds any windows from the region, deregisters its buffer, and frees it.
func (r *MemoryRegion) Close() error {
	if r.isMissing() {
		return nil
	}
	return r.inner().Close()
}
