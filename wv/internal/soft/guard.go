package soft

import (
	"runtime/debug"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A guard turns a fault in registered memory into the failure of a request and its connection,
// where it would end the process. Memory can be unmapped, protected or cut short while it is
// registered; a card pins its pages instead.
//
// To use it, defer recoverFault, call enter, call the link, and call leave.
type guard struct {
	isEntered    bool
	panicOnFault bool   // the goroutine's setting outside
	recoverFault func() // made once, since deferring a method costs another call
}

func (g *guard) enter() { g.panicOnFault, g.isEntered = debug.SetPanicOnFault(true), true }

func (g *guard) leave() {
	g.isEntered = false
	debug.SetPanicOnFault(g.panicOnFault)
}

func (q *QueuePair) initGuard() {
	q.guard.recoverFault = func() {
		if q.guard.isEntered {
			q.guard.leave()
			addrspace.MustBeFault(recover()) //nolint:revive // this function is deferred
			q.blameFault()
			q.finish()
		}
	}
}

const stayMapped = "keep it mapped, with its rights and its file's length, until Deregister"

// blameFault ends the connection because the memory that was checked last cannot be used.
func (q *QueuePair) blameFault() {
	switch sends, receives := q.sends, q.receives; q.parts.access.last {
	case nextRequest:
		q.parts.Ending.Faulted(sends.At(sends.Started))
	case oldestRead:
		q.parts.Ending.Faulted(sends.At(q.parts.Requester.oldestRead))
	case nextReceive:
		q.parts.Ending.Faulted(receives.At(receives.Done))
	case peersRequest:
		q.parts.Responder.refuse(Unmapped, "; "+stayMapped)
	}
}

// Faulted ends the connection because the memory of r cannot be used.
func (e *Ending) Faulted(r *wv.Request) {
	e.Fail(r, fault.New(nd.AccessViolation, "the registered memory of a %v is no longer mapped for it; %s", r.Op, stayMapped))
}

// IsReadable is for a link whose system call has met a fault, which tells no address.
func IsReadable(piece []byte) bool {
	const smallestPage = 4096
	return !addrspace.Faults(func() {
		for at := len(piece) - 1; at > -smallestPage; at -= smallestPage {
			cpu.LoadByte(&piece[max(at, 0)])
		}
	})
}
