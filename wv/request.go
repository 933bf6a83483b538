package wv

import "github.com/netdirect-go/netdirect/nd"

// A Key names a region or window as verbs does: an lkey or rkey in host order.
type Key uint32

// An Opcode is the kind of a work request.
type Opcode uint8

// The opcodes. Atomics and OpWriteWithImmediate go only to a device whose flags have them.
const (
	OpReceive Opcode = iota
	OpSend
	OpBind
	OpInvalidate
	OpRead
	OpWrite
	// OpNop does nothing, and completes like any request that is not silent.
	OpNop
	// OpWriteWithImmediate has its value in the low half of [Operands].Value.
	OpWriteWithImmediate
	// OpReceiveImmediate is never posted. It is a Receive after [Request.SetImmediate].
	OpReceiveImmediate
	// The atomics have one SGE of AtomicSize bytes, an aligned remote address, and [Operands].
	OpFetchAndAdd
	OpCompareAndSwap

	// Opcodes is a power of two above them all, for the length of a table.
	Opcodes = 16
)

// AtomicSize is the size of an atomic's word, and its alignment.
const AtomicSize = 8

// IsAtomic reports whether op is one of the two atomics.
func (op Opcode) IsAtomic() bool { return op >= OpFetchAndAdd }

// Fetches reports whether op is a Read or an atomic. Those bring data back, and count
// against the read limits.
func (op Opcode) Fetches() bool { return op == OpRead || op.IsAtomic() }

// ResultType returns the type of the result of such a request.
func (op Opcode) ResultType() nd.RequestType {
	if op == OpWriteWithImmediate {
		return nd.RequestTypeWrite
	}
	return nd.RequestType(op)
}

// String returns the name of the method that posts op.
func (op Opcode) String() string {
	if op == OpWriteWithImmediate {
		return "WriteWithImmediate"
	}
	return op.ResultType().String()
}

// An SGE is a part of a request's memory, as verbs describes it. It does not keep
// that memory alive: the region does, for as long as Key works.
type SGE struct {
	Address uint64
	Length  uint32
	Key     Key
}

// Operands are the values of an atomic.
type Operands struct {
	Value   uint64 // to add, or to swap in
	Compare uint64
}

// A Request is a work request, and later its outcome. The provider writes only Mark, and
// the outcome through the methods. A request that it leaves alone has succeeded.
type Request struct {
	// SGList may have empty entries, whose address and key mean nothing. An inline
	// request has one entry, which names a copy of the data and has no key.
	SGList []SGE
	Length int    // the sum of the SGEs
	Mark   uint64 // for the provider's own use; a post leaves the old value in it

	Flags nd.OpFlags
	Op    Opcode

	// The outcome.
	Solicited bool // a Receive that the peer solicited, or may have
	Status    nd.Status
	Immediate uint32
	Received  int // the length of the message

	Context any // the program's, which only the owner of the queue touches

	RemoteAddress uint64 // for Reads, Writes and atomics
	RemoteKey     Key
	// Slot is unique among the Receives of a shared receive queue, and below its largest depth.
	Slot uint32
	Operands
	Window Window // for OpBind and OpInvalidate; otherwise nil
}

// SetReceived gives a Receive the outcome of a message of length bytes.
func (r *Request) SetReceived(length int, solicited bool) {
	r.Received, r.Solicited = length, solicited
}

// SetImmediate follows SetReceived if the message was a Write with an immediate value.
func (r *Request) SetImmediate(immediate uint32) { r.Op, r.Immediate = OpReceiveImmediate, immediate }

// Fail gives the request a status other than nd.Success. It then has a result even if it was silent.
func (r *Request) Fail(status nd.Status) {
	r.Status, r.Flags, r.Received = status, r.Flags&^nd.OpSilentSuccess, 0
}
