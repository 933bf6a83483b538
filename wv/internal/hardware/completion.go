package hardware

import (
	"fmt"

	"github.com/netdirect-go/netdirect/wv"
)

// A WorkID is the value that a device copies from a request to its completion. The high
// half names a queue. The low half is the request's number there, or its slot in an SRQ.
type WorkID uint64

const (
	initiatorQueue = iota
	markerQueue    // A marker has the number of the request after it.
	receiveQueue
	firstSharedQueue // Each shared receive queue has a value of its own from here on.
)

func newID(queue uint32, number uint64) WorkID { return WorkID(queue)<<32 | WorkID(uint32(number)) }

func (id WorkID) queue() uint32 { return uint32(id >> 32) }

// numberFrom restores the high bits of the request's number, which is not below oldest.
func (id WorkID) numberFrom(oldest uint64) uint64 { return oldest + uint64(uint32(id)-uint32(oldest)) }

// A Completion is what a device reports of one request.
type Completion struct {
	ID                 WorkID
	QueuePair          uint64 // the number of a Route
	Status, VendorCode uint32 // the device's own; the status 0 means success
	Length, Immediate  uint32 // of a Receive
	HasImmediate       bool
}

// The bits of a request's Mark. A request with none is unsignalled: it has a completion
// only if it fails, and the completion of a later request shows that it has succeeded.
const (
	signalled = 1 << iota // the device owes a completion
	hidden                // the request is silent, so that completion takes hidden room
	succeeded
	failed
)

// Describe names a request in an error.
func Describe(r *wv.Request) string {
	switch r.Op {
	case wv.OpSend, wv.OpReceive:
		return fmt.Sprintf("a %v of %d bytes", r.Op, r.Length)
	case wv.OpBind:
		return "a Bind"
	case wv.OpInvalidate:
		return "an Invalidate"
	case wv.OpNop:
		return "a request"
	}
	return fmt.Sprintf("a %v of %d bytes at %#x with rkey %#x", r.Op, r.Length, r.RemoteAddress, uint32(r.RemoteKey))
}
