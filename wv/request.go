package wv

import "github.com/netdirect-go/netdirect/nd"

// A Key names a region or window as verbs does: an lkey or rkey in host order.
type Key uint32

// An Opcode is the kind of a work request.
type Opcode uint8

// The opcodes. All but OpNop have the value of their nd.RequestType.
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

// A Request is a work request. It and all that it points to belong to the
// provider from the post until its completion, or until the queue pair has
// drained. The provider changes only Next, Status, Solicited, and the Length of a
// Receive that it has filled.
type Request struct {
	// Next links the requests of one post or run, and is nil in the last.
	Next *Request
	// SGEs has no empty entry. An inline request has at most one, which points
	// to a copy of the data and has no token.
	SGEs   []nd.SGE
	Length int    // the sum of the SGEs
	Window Window // for OpBind and OpInvalidate

	RemoteAddress uint64 // for OpRead and OpWrite
	RemoteKey     Key

	// Slot is below the queue's depth, and unique among its outstanding
	// requests. A queue pair's queues use their slots in turn.
	Slot  uint32
	Flags nd.OpFlags
	Op    Opcode

	// The outcome. Status is nd.Success at the post.
	Solicited bool // a Receive that the peer solicited, or may have
	Status    nd.Status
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
