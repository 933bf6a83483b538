package soft

import (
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

// ApplyAtomic is Apply for a request of this side's.
func ApplyAtomic(r *wv.Request, memory []byte) (old uint64) {
	if r.Op == wv.OpFetchAndAdd {
		return atomic.AddUint64(cpu.Word(memory), r.Value) - r.Value
	}
	return compareAndSwap(r, memory)
}

func compareAndSwap(r *wv.Request, memory []byte) uint64 {
	return (&Atomic{Op: r.Op, Operands: r.Operands}).Apply(memory)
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
