package wv

import (
	"github.com/netdirect-go/netdirect/nd"
)

// The opcodes that ND2 lacks. They are posted only to a device whose flags have them.
const (
	// The atomics have one SGE of AtomicSize bytes, an aligned remote address, and [Operands].
	OpFetchAndAdd    = Opcode(nd.RequestTypeFetchAndAdd)
	OpCompareAndSwap = Opcode(nd.RequestTypeCompareAndSwap)
	// OpWriteWithImmediate has the result of an OpWrite.
	OpWriteWithImmediate = OpCompareAndSwap + 1
)

// AtomicSize is the size of an atomic's word, and its alignment.
const AtomicSize = 8

// WithImmediate is in the Flags of an OpWriteWithImmediate, and of a Receive that one has used up.
const WithImmediate nd.OpFlags = 1 << 31

// Operands are the values of an atomic. A [Request] has no room for them, which keeps it small.
type Operands struct {
	Value   uint64 // to add, or to swap in
	Compare uint64
}

// A PeerLimited is a [QueuePair] that learns from the handshake what its peer can do.
type PeerLimited interface {
	// PeerLacksExtensions returns why the peer cannot serve the opcodes that ND2 lacks, or
	// nil if it may. Connect or Prepare has succeeded, and the lock is held.
	PeerLacksExtensions() error
}

// IsAtomic reports whether op is one of the two atomics.
func (op Opcode) IsAtomic() bool { return op == OpFetchAndAdd || op == OpCompareAndSwap }

// Fetches reports whether op is a Read or an atomic. Those bring data back, and count
// against the read limits.
func (op Opcode) Fetches() bool { return op == OpRead || op.IsAtomic() }

// String returns the name of the method that posts op.
func (op Opcode) String() string {
	if op == OpWriteWithImmediate {
		return "WriteWithImmediate"
	}
	return nd.RequestType(op).String()
}

// SetImmediate gives a Receive the outcome of a peer's Write of length bytes with an immediate value.
func (r *Request) SetImmediate(immediate uint32, length int) {
	r.Flags, r.Immediate, r.Length = WithImmediate, immediate, length
}
