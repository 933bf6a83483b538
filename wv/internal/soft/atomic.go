package soft

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

// An Atomic is a FetchAndAdd or a CompareAndSwap. The masks are RFC 7306's, and
// only a peer that is not this SDK sets them.
type Atomic struct {
	Op wv.Opcode
	wv.Operands
	// CarryStops has the top bit of each field that is added to on its own.
	CarryStops uint64
	// The bits that a CompareAndSwap does not compare, and does not swap.
	NotCompared, NotSwapped uint64
}

// AtomicOf returns the atomic that a request of this side's asks for.
func (q *QueuePair) AtomicOf(r *wv.Request) Atomic {
	return Atomic{Op: r.Op, Operands: q.owner.Operands(r)}
}

// Apply carries a out on an aligned word, and returns its old value.
func (a *Atomic) Apply(memory []byte) (old uint64) {
	word := cpu.Word(memory)
	if a.Op == wv.OpFetchAndAdd && a.CarryStops == 0 {
		return atomic.AddUint64(word, a.Value) - a.Value
	}
	// Go's CompareAndSwap does not tell the value that it finds.
	for {
		old = atomic.LoadUint64(word)
		if updated := a.updated(old); updated == old || atomic.CompareAndSwapUint64(word, old, updated) {
			return old
		}
	}
}

func (a *Atomic) updated(old uint64) uint64 {
	switch {
	case a.Op == wv.OpFetchAndAdd:
		return (old&^a.CarryStops + a.Value&^a.CarryStops) ^ (old^a.Value)&a.CarryStops
	case (old^a.Compare)&^a.NotCompared == 0:
		return old&a.NotSwapped | a.Value&^a.NotSwapped
	}
	return old
}

// ServeAtomic carries out a peer's atomic on the word at an address, and queues the answer.
// Unlike a Read it does not wait for its turn, so no later request can pass it.
func (q *QueuePair) ServeAtomic(a *Atomic, address uint64, key wv.Key, number uint32) bool {
	q.atomic = Response{Source: Target{address, wv.AtomicSize, key}, Number: number}
	switch memory, refusal := q.resolve(q.atomic.Source, RemoteAtomic); {
	case address%wv.AtomicSize != 0:
		q.refuseAtomic(Malformed, "the peer's %v named %#x, which is not aligned", a.Op, address)
	case q.responseCount >= q.inboundLimit:
		q.refuseAtomic(TooManyReads, "the limit is %d", q.inboundLimit)
	case refusal == NoRights:
		q.refuseAtomic(refusal, "the peer's %v named %#x with the key %#x, which lacks MRAllowRemoteAtomic", a.Op, address, key)
	case refusal != Accepted:
		q.refuseAtomic(refusal, "the peer's %v named %#x with the key %#x", a.Op, address, key)
	default:
		due := dueResponse{Response: q.atomic, isAtomic: true}
		binary.NativeEndian.PutUint64(due.old[:], a.Apply(memory))
		q.queueResponse(due)
		q.atomic = Response{}
		return true
	}
	return false
}

func (q *QueuePair) refuseAtomic(refusal Refusal, detail string, args ...any) {
	if !q.Ended() {
		q.Refuse(refusal, detail, args...)
		refused := q.atomic
		q.end.Read, q.end.IsAtomic = &refused, true
	}
}

// Abandon ends the connection over the request that the link was about to report as Performed.
func (q *QueuePair) Abandon(cause error) { q.fail(End{Refusal: LocalFault}, cause, q.waiting.Request) }

// A LimitedLink is a Link whose format has no atomics or immediate data.
type LimitedLink interface{ PeerLacksExtensions() error }

// PeerLacksExtensions implements wv.PeerLimited.
func (q *QueuePair) PeerLacksExtensions() error {
	if link, ok := q.link.(LimitedLink); ok {
		return link.PeerLacksExtensions()
	}
	return nil
}
