package wv

import "github.com/netdirect-go/netdirect/nd"

// A Key names a region or window as verbs does: an lkey or rkey in host order.
type Key uint32

// An Opcode is the kind of a work request.
type Opcode uint8

// The opcodes, in an order that makes each of the questions below one comparison. Atomics
// and OpWriteWithImmediate go only to a device whose flags have them.
const (
	OpReceive Opcode = iota
	OpBind
	OpInvalidate
	// OpNop does nothing, and completes like any request that is not silent.
	OpNop
	OpSend
	OpWrite
	// OpWriteWithImmediate has its value in the low half of [Operands].Value.
	OpWriteWithImmediate
	OpRead
	// The atomics have one SGE of AtomicSize bytes, an aligned remote address, and [Operands].
	OpFetchAndAdd
	OpCompareAndSwap

	// Opcodes is a power of two above them all, for the length of a table.
	Opcodes = 16
)

// AtomicSize is the size of an atomic's word, and its alignment.
const AtomicSize = 8

// MovesData reports whether an initiator request is one that the peer takes part in.
func (op Opcode) MovesData() bool { return op >= OpSend }

// IsAtomic reports whether op is one of the two atomics.
func (op Opcode) IsAtomic() bool { return op >= OpFetchAndAdd }

// Fetches reports whether op is a Read or an atomic. Those bring data back, and count
// against the read limits.
func (op Opcode) Fetches() bool { return op >= OpRead }

var resultTypes = [Opcodes]nd.RequestType{
	OpReceive: nd.RequestTypeReceive, OpBind: nd.RequestTypeBind, OpInvalidate: nd.RequestTypeInvalidate,
	OpSend: nd.RequestTypeSend, OpWrite: nd.RequestTypeWrite, OpWriteWithImmediate: nd.RequestTypeWrite,
	OpRead: nd.RequestTypeRead, OpFetchAndAdd: nd.RequestTypeFetchAndAdd, OpCompareAndSwap: nd.RequestTypeCompareAndSwap,
}

// ResultType returns the type of the result of such a request.
func (op Opcode) ResultType() nd.RequestType { return resultTypes[op%Opcodes] }

// String returns the name of the method that posts op.
func (op Opcode) String() string {
	switch op {
	case OpWriteWithImmediate:
		return "WriteWithImmediate"
	case OpNop:
		return "malformed Bind or Invalidate"
	}
	return op.ResultType().String()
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
	SGList  []SGE
	onlySGE [1]SGE // the room for them in a queue that allows one, which saves a cache miss
	Length  int    // the sum of the SGEs
	Mark    uint64 // for the provider's own use; a post leaves the old value in it

	Flags nd.OpFlags
	Op    Opcode

	Solicited bool // a Receive that the peer solicited, or may have
	// Result is what the program gets. Only the owner of the queue touches its contexts.
	nd.Result

	RemoteAddress uint64 // for Reads, Writes and atomics
	RemoteKey     Key
	// Slot is unique among the Receives of a shared receive queue, and below its largest depth.
	Slot uint32
	Operands
	Window Window // for OpBind and OpInvalidate; otherwise nil
}

// SetReceived gives a Receive the outcome of a message of length bytes.
func (r *Request) SetReceived(length int, solicited bool) {
	r.RequestType, r.Immediate, r.BytesTransferred, r.Solicited = nd.RequestTypeReceive, 0, length, solicited
}

// SetImmediate follows SetReceived if the message was a Write with an immediate value.
func (r *Request) SetImmediate(immediate uint32) {
	r.RequestType, r.Immediate = nd.RequestTypeReceiveImmediate, immediate
}

// Fail gives the request a status other than nd.Success. It then has a result even if it was silent.
func (r *Request) Fail(status nd.Status) {
	r.Status, r.Flags = status, r.Flags&^nd.OpSilentSuccess
	if r.Op == OpReceive {
		r.SetReceived(0, false)
	}
}
