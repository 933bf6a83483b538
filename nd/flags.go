package nd

import (
	"fmt"
	"strings"
)

// OpFlags modify a request posted to a queue pair.
type OpFlags uint32

// The flags of a request. Each posting method says which it takes.
const (
	// OpSilentSuccess asks for no result if the request succeeds. Its buffers
	// are free again once a later request of the same queue has a result.
	OpSilentSuccess OpFlags = 0x1
	// OpReadFence holds the request until all earlier Reads and atomics have finished.
	OpReadFence OpFlags = 0x2
	// OpSendAndSolicitEvent completes the peer's Notify of type NotifySolicited.
	OpSendAndSolicitEvent OpFlags = 0x4
	// OpAllowRead lets the peer Read the window being bound.
	OpAllowRead OpFlags = 0x8
	// OpAllowWrite lets the peer Write the window being bound.
	OpAllowWrite OpFlags = 0x10
	// OpInline copies the data during the post, so the buffers need no token
	// and are free at once. The queue pair's inline size limits the total, and
	// its SGE limit does not apply.
	OpInline OpFlags = 0x20
	// OpDefer says that more posts follow, so that the whole chain reaches the device in one
	// step. The chain is released by the next post that lacks the flag and is not a Receive.
	// It is also released by a refused post, and by a poll or wait on either of the queue
	// pair's completion queues. GetResults(nil) releases it and takes no result.
	OpDefer OpFlags = 0x200
)

// String lists the flags by name.
func (f OpFlags) String() string {
	return flagString(f, []flagName[OpFlags]{
		{OpSilentSuccess, "OpSilentSuccess"},
		{OpReadFence, "OpReadFence"},
		{OpSendAndSolicitEvent, "OpSendAndSolicitEvent"},
		{OpAllowRead, "OpAllowRead"},
		{OpAllowWrite, "OpAllowWrite"},
		{OpInline, "OpInline"},
		{OpDefer, "OpDefer"},
	})
}

// MRFlags give the rights of a memory region. Any region may be the source of
// a Send or Write.
type MRFlags uint32

// The rights of a memory region.
const (
	MRAllowLocalWrite  MRFlags = 0x1        // may be the target of a Receive or Read
	MRAllowRemoteRead  MRFlags = 0x2        // a peer may Read it
	MRAllowRemoteWrite MRFlags = 0x5        // a peer may Write it; includes MRAllowLocalWrite
	MRRDMAReadSink     MRFlags = 0x8        // iWARP cards need it for the target of a Read; implies MRAllowLocalWrite
	MRDoNotSecureVM    MRFlags = 0x80000000 // accepted for ported programs, and has no effect

	// MRAllowRemoteAtomic, which ND2 lacks, lets a peer use FetchAndAdd and CompareAndSwap.
	// It implies MRAllowLocalWrite, and no other right implies it.
	MRAllowRemoteAtomic MRFlags = 0x40000000
)

// String lists the flags by name.
func (f MRFlags) String() string {
	return flagString(f, []flagName[MRFlags]{
		{MRAllowRemoteWrite, "MRAllowRemoteWrite"},
		{MRAllowLocalWrite, "MRAllowLocalWrite"},
		{MRAllowRemoteRead, "MRAllowRemoteRead"},
		{MRRDMAReadSink, "MRRDMAReadSink"},
		{MRAllowRemoteAtomic, "MRAllowRemoteAtomic"},
		{MRDoNotSecureVM, "MRDoNotSecureVM"},
	})
}

// AdapterFlags list the optional features of an adapter.
type AdapterFlags uint32

// The optional features of an adapter.
const (
	AdapterInOrderDMA            AdapterFlags = 0x1     // the last byte of a Write lands last
	AdapterCQInterruptModeration AdapterFlags = 0x4     // the device can coalesce interrupts
	AdapterMultiEngine           AdapterFlags = 0x8     // completion queues progress in parallel
	AdapterCQResize              AdapterFlags = 0x100   // completion queues can be resized
	AdapterLoopbackConnections   AdapterFlags = 0x10000 // the adapter can connect to itself

	// AdapterWindowsUnconfined says that the device has no memory windows, so a Bind registers
	// its bytes a second time. Rights and bounds still hold, but any peer of the adapter can
	// use the token. The bytes count twice against the limit on locked memory. ND2 lacks this
	// flag.
	AdapterWindowsUnconfined AdapterFlags = 0x40000000

	// AdapterAtomics says that FetchAndAdd, CompareAndSwap and MRAllowRemoteAtomic work. ND2
	// lacks this flag and the next two.
	AdapterAtomics AdapterFlags = 0x20000000
	// AdapterWriteWithImmediate says that WriteWithImmediate works.
	AdapterWriteWithImmediate AdapterFlags = 0x10000000
	// AdapterGlobalAtomics says that the atomics which this adapter serves are also atomic
	// with this host's sync/atomic. Without it, they are atomic only with each other.
	AdapterGlobalAtomics AdapterFlags = 0x08000000
)

// String lists the flags by name.
func (f AdapterFlags) String() string {
	return flagString(f, []flagName[AdapterFlags]{
		{AdapterInOrderDMA, "AdapterInOrderDMA"},
		{AdapterCQInterruptModeration, "AdapterCQInterruptModeration"},
		{AdapterMultiEngine, "AdapterMultiEngine"},
		{AdapterCQResize, "AdapterCQResize"},
		{AdapterLoopbackConnections, "AdapterLoopbackConnections"},
		{AdapterWindowsUnconfined, "AdapterWindowsUnconfined"},
		{AdapterAtomics, "AdapterAtomics"},
		{AdapterWriteWithImmediate, "AdapterWriteWithImmediate"},
		{AdapterGlobalAtomics, "AdapterGlobalAtomics"},
	})
}

// QueryFlags leave addresses out of a list of local addresses.
type QueryFlags uint32

// The addresses to leave out.
const (
	QueryExcludeEmulatorAddresses QueryFlags = 0x1 // those that only a software provider serves
	QueryExcludeNDv1Addresses     QueryFlags = 0x2 // none: there are no version 1 providers
	QueryExcludeNDv2Addresses     QueryFlags = 0x4 // all
)

// A NotifyType says which event on a completion queue completes a Notify.
type NotifyType uint32

// The events to wait for. A failure of the completion queue completes them all.
const (
	NotifyErrors    NotifyType = iota // only a failure of the completion queue
	NotifyAny                         // any result
	NotifySolicited                   // a failed result, or the Receive of a request with OpSendAndSolicitEvent
)

// String returns the name of the constant.
func (t NotifyType) String() string {
	names := [...]string{"NotifyErrors", "NotifyAny", "NotifySolicited"}
	if int(t) < len(names) {
		return names[t]
	}
	return fmt.Sprintf("NotifyType(%d)", uint32(t))
}

type flagName[F ~uint32] struct {
	bits F
	name string
}

func flagString[F ~uint32](flags F, names []flagName[F]) string {
	if flags == 0 {
		return "0"
	}
	var parts []string
	for _, n := range names {
		if flags&n.bits == n.bits {
			parts = append(parts, n.name)
			flags &^= n.bits
		}
	}
	if flags != 0 {
		parts = append(parts, fmt.Sprintf("%#x", uint32(flags)))
	}
	return strings.Join(parts, "|")
}
