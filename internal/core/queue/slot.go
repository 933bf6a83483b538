package queue

import (
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A slot is one request, from its post until it retires.
type slot struct {
	wv.Request
	context any
	binding *memory.Binding // of a Bind or Invalidate

	received  uint32
	status    nd.Status
	kind      wv.Opcode // what the program posted; Op differs for a malformed request
	done      bool
	solicited bool
}

// newSlots returns count slots, numbered from first, each with room for its SGEs.
func newSlots(first, count, maxSge int) []slot {
	slots, sges := make([]slot, count), make([]nd.SGE, count*maxSge)
	for i := range slots {
		slots[i].Slot = uint32(first + i)
		slots[i].SGEs = sges[i*maxSge : i*maxSge : (i+1)*maxSge]
	}
	return slots
}

func (s *slot) begin(op wv.Opcode, context any, length int, flags nd.OpFlags) {
	s.Next, s.Op, s.kind, s.Length, s.Flags, s.context = nil, op, op, length, flags, context
}

// copySGEs leaves out empty entries, which some devices read as 2 GiB.
func (s *slot) copySGEs(sges []nd.SGE) {
	own, n := s.SGEs[:len(sges)], 0
	for i := range sges {
		if from := &sges[i]; len(from.Buffer) > 0 {
			// By field: a wide load would stall on a caller's fresh stores.
			own[n].Buffer, own[n].MemoryRegionToken = from.Buffer, from.MemoryRegionToken
			n++
		}
	}
	s.SGEs = s.SGEs[:n]
}

// useSGE is copySGEs for one that is not empty.
func (s *slot) useSGE(sge *nd.SGE) {
	s.SGEs = s.SGEs[:1]
	s.SGEs[0].MemoryRegionToken, s.SGEs[0].Buffer = sge.MemoryRegionToken, sge.Buffer
}

// gather copies an inline request's bytes into store, which fits them exactly.
func gather(store []byte, sges []nd.SGE) {
	for i := range sges {
		store = store[copy(store, sges[i].Buffer):]
	}
}

func (s *slot) isTransfer() bool { return s.binding == nil && s.Op == s.kind }

// forget lets the garbage collector have what the request pointed to.
func (s *slot) forget() {
	if s.Flags&nd.OpInline == 0 { // which points only to the queue's own store
		for i := range s.SGEs {
			s.SGEs[i].Buffer = nil
		}
	}
	s.SGEs, s.context, s.done = s.SGEs[:0], nil, false
}

// Length returns the number of bytes in sges.
func Length(sges []nd.SGE) (length int) {
	for i := range sges {
		length += len(sges[i].Buffer)
	}
	return length
}
