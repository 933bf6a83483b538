package wv

import (
	"unsafe"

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

// SetSGEs copies SGEs to a request, which must have room for them, and returns their length.
func (r *Request) SetSGEs(sges []nd.SGE) (length int) {
	r.SGList = r.SGList[:len(sges)]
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

// A Span is the memory that a key allows, from Start up to End.
type Span struct {
	Start, End uint64
	Key        Key
}

// Covers reports whether list has SGEs, and all of them have s's key and lie within it.
func (s *Span) Covers(list []SGE) bool {
	for sge, left := unsafe.SliceData(list), len(list); left > 0 && sge.Key == s.Key && sge.Address >= s.Start && sge.Address+uint64(sge.Length) <= s.End; sge = (*SGE)(unsafe.Add(unsafe.Pointer(sge), unsafe.Sizeof(*sge))) {
		if left--; left == 0 {
			return true
		}
	}
	return false
}
