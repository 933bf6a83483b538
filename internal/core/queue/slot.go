package queue

import (
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A slot is one request, from its post until it becomes a result. While it is
// free, it holds no context, so that the garbage collector may have that.
type slot struct {
	wv.Request
	context   any
	following *slot  // the next in its queue's ring, or in an SRQ's free list
	inline    []byte // room for the bytes of an inline request

	// Only settle needs these.
	binding  *memory.Binding
	windowOp wv.Opcode // of a Bind or Invalidate, whose Op is wv.OpNop if it is malformed
	early    bool      // it has completed, and an older request has not
}

// slotOf returns the slot of a request that was posted.
func slotOf(r *wv.Request) *slot { return (*slot)(unsafe.Pointer(r)) }

// newSlots returns count slots in a ring, numbered from first, each with room for its
// SGEs and an equal share of inline.
func newSlots(first, count, maxSge int, inline []byte) []slot {
	slots, sges := make([]slot, count), make([]wv.SGE, count*maxSge)
	for i := range slots {
		inlineSize := len(inline) / count
		slots[i].Slot, slots[i].following = uint32(first+i), &slots[(i+1)%count]
		slots[i].SGList, slots[i].inline = sges[i*maxSge:i*maxSge:(i+1)*maxSge], inline[i*inlineSize:][:inlineSize]
	}
	return slots
}

// copySGEs takes SGEs for which the slot has room, and returns their length.
func (s *slot) copySGEs(sges []nd.SGE) (length int) {
	list := s.SGList[:len(sges)]
	s.SGList = s.SGList[:len(sges)]
	for i := range sges {
		from, to := &sges[i], &list[i]
		to.Address, to.Length, to.Key = cpu.Address(from.Buffer), uint32(len(from.Buffer)), wv.Key(from.MemoryRegionToken)
		length += len(from.Buffer)
	}
	s.Length = length
	return length
}

// copyInline gathers the request's bytes in the slot, as far as they fit, and makes
// those its only SGE. It returns the length of all.
func (s *slot) copyInline(sges []nd.SGE) int {
	s.Length = 0
	for i := range sges {
		at := s.Length
		s.Length += len(sges[i].Buffer)
		if uint(at) < uint(len(s.inline)) {
			copy(s.inline[at:], sges[i].Buffer)
		}
	}
	s.SGList = s.SGList[:1]
	s.SGList[0] = wv.SGE{Address: cpu.Address(s.inline), Length: uint32(s.Length)}
	return s.Length
}
