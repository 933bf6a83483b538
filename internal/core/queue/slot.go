package queue

import (
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A slot is one request, from its post until it becomes a result. While it is
// free, it points to nothing of the program's.
type slot struct {
	wv.Request
	context   any
	following *slot // the next in its queue's ring, or in an SRQ's free list

	// Only settle needs these.
	binding  *memory.Binding
	windowOp wv.Opcode // of a Bind or Invalidate, whose Op is wv.OpNop if it is malformed
	early    bool      // it has completed, and an older request has not
}

// slotOf returns the slot of a request that was posted.
func slotOf(r *wv.Request) *slot { return (*slot)(unsafe.Pointer(r)) }

// newSlots returns count slots in a ring, numbered from first, each with room for its SGEs.
func newSlots(first, count, maxSge int) []slot {
	slots, sges := make([]slot, count), make([]nd.SGE, count*maxSge)
	for i := range slots {
		slots[i].Slot, slots[i].following = uint32(first+i), &slots[(i+1)%count]
		slots[i].SGEs = sges[i*maxSge : i*maxSge : (i+1)*maxSge]
	}
	return slots
}

// copySGEs takes SGEs for which the slot has room, and returns their length. It leaves
// out empty ones, which some devices read as 2 GiB.
func (s *slot) copySGEs(sges []nd.SGE) (length int) {
	own, n := s.SGEs[:len(sges)], 0
	for i := range sges {
		if from := &sges[i]; len(from.Buffer) > 0 {
			// By field, because a wide load would stall on the caller's fresh stores.
			to := &own[n]
			to.MemoryRegionToken, to.Buffer = from.MemoryRegionToken, from.Buffer
			n, length = n+1, length+len(from.Buffer)
		}
	}
	s.SGEs, s.Length = s.SGEs[:n], length
	return length
}

// copyInline gathers the request's bytes in the pair's own memory, and makes that its
// only SGE. It reports whether they fit.
func (p *Pair) copyInline(s *slot, sges []nd.SGE) bool {
	length := lengthOf(sges)
	if length > p.config.InlineSize {
		return false
	}
	s.SGEs, s.Length = s.SGEs[:min(length, 1)], length
	if length > 0 {
		store := p.inline[int(s.Slot)*p.config.InlineSize:][:length]
		s.SGEs[0].MemoryRegionToken, s.SGEs[0].Buffer = 0, store
		cpu.Gather(store, sges, 0, cpu.Local)
	}
	return true
}

// dropReferences lets the garbage collector have what the request pointed to.
func (s *slot) dropReferences() {
	s.context = nil
	sges := s.SGEs
	for i := range sges {
		sges[i].Buffer = nil
	}
}
