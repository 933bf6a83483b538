package wv

import "github.com/netdirect-go/netdirect/nd"

// A Key names a region or window as verbs does: an lkey or rkey in host order.
type Key uint32

// An Opcode is the kind of a work request.
type Opcode uint8

// The opcodes of ND2. All but OpNop have the value of their nd.RequestType.
const (
	OpReceive    = Opcode(nd.RequestTypeReceive)
	OpSend       = Opcode(nd.RequestTypeSend)
	OpBind       = Opcode(nd.RequestTypeBind)
	OpInvalidate = Opcode(nd.RequestTypeInvalidate)
	OpRead       = Opcode(nd.RequestTypeRead)
	OpWrite      = Opcode(nd.RequestTypeWrite)
	// OpNop does nothing, and completes like any request that is not silent.
	OpNop = OpWrite + 1
)

// An SGE is a part of a request's memory, as verbs describes it. It does not keep
// that memory alive: the region does, for as long as Key works.
type SGE struct {
	Address uint64
	Length  uint32
	Key     Key
}

// A Request is a work request. It and all that it points to belong to the
// provider from the post until its completion, or until the queue pair has
// drained. The provider changes only Next, Mark, the outcome, and the Length of a
// Receive that it has filled, or all that SetImmediate does.
type Request struct {
	// Next links the requests of one post or run, and is nil in the last.
	Next *Request
	// SGList may have empty entries, whose address and key mean nothing. An inline
	// request has one entry, which names a copy of the data and has no key.
	SGList []SGE
	Length int    // the sum of the SGEs
	Mark   uint64 // for the provider's own use

	Flags nd.OpFlags
	Op    Opcode

	// The outcome. Status is nd.Success at the post.
	Solicited bool // a Receive that the peer solicited, or may have
	Status    nd.Status

	// Slot is below the queue's depth, and unique among its outstanding
	// requests. A queue pair's queues use their slots in turn.
	Slot uint32

	RemoteAddress uint64 // for Reads, Writes and atomics
	RemoteKey     Key
	Immediate     uint32 // if Flags has WithImmediate
	Window        Window // for OpBind and OpInvalidate

	// Deprecated: SGList has the request's memory.
	SGEs []nd.SGE
}

// A Completion is the outcome of a work request.
//
// Deprecated: A [Request] holds its own outcome.
type Completion struct {
	Request   *Request
	Length    int // the size of the message, for a successful Receive
	Status    nd.Status
	Solicited bool // a Receive that the peer solicited, or may have
}
