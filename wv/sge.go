package wv

import (
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
)

// Every request goes through the two loops in this file. They step by pointer and test at
// their ends, which takes a third fewer instructions than a range loop.

// An SGE is a part of a request's memory, as verbs describes it. It does not keep
// that memory alive: the region does, for as long as Key works.
type SGE struct {
	Address uint64
	Length  uint32
	Key     Key
}

// A sliceHeader is the start of a slice. Setting the length there leaves out a second check of the room.
type sliceHeader struct {
	_      unsafe.Pointer
	length int
}

// SetSGEs copies SGEs to a request, which must have room for them, and returns their length.
func (r *Request) SetSGEs(sges []nd.SGE) (length int) {
	(*sliceHeader)(unsafe.Pointer(&r.SGList)).length = len(sges)
	if left := len(sges); left > 0 {
		from, to := unsafe.SliceData(sges), unsafe.SliceData(r.SGList)
		for {
			*to = SGE{uint64(uintptr(unsafe.Pointer(unsafe.SliceData(from.Buffer)))), uint32(len(from.Buffer)), Key(from.MemoryRegionToken)}
			length += len(from.Buffer)
			if left--; left == 0 {
				break
			}
			from, to = (*nd.SGE)(unsafe.Add(unsafe.Pointer(from), unsafe.Sizeof(*from))), (*SGE)(unsafe.Add(unsafe.Pointer(to), unsafe.Sizeof(*to)))
		}
	}
	return length
}

// CopySGEs gives r the SGEs of another request, for which it has room.
func (r *Request) CopySGEs(from *Request) {
	r.SGList = r.SGList[:len(from.SGList)]
	for i := range from.SGList { //nolint:staticcheck // copy would be a call, for what is mostly one
		r.SGList[i] = from.SGList[i]
	}
}

// A Span is the memory that a key allows. The zero value allows none.
type Span struct {
	start, beyondEnd uint64
	key              Key
	_                uint64 // for a size that indexes by a shift
}

// NewSpan returns the span of a registered buffer.
func NewSpan(buffer []byte, key Key) Span {
	start := cpu.Address(buffer)
	return Span{start: start, beyondEnd: start + uint64(len(buffer)) + 1, key: key}
}

// Covers reports whether all SGEs of r have s's key and lie within it. If r has none, it may
// report either, since it then looks at what the slot's first one was before.
func (s *Span) Covers(r *Request) bool {
	sge, left := unsafe.SliceData(r.SGList), len(r.SGList)
	for sge.Key == s.key && sge.Address >= s.start && sge.Address+uint64(sge.Length) < s.beyondEnd {
		if left <= 1 {
			return true
		}
		sge, left = (*SGE)(unsafe.Add(unsafe.Pointer(sge), unsafe.Sizeof(*sge))), left-1
	}
	return false
}
