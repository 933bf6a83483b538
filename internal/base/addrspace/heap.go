package addrspace

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// OnHeap reports whether buffer lies on Go's heap, which stays mapped for as long as
// anything points to it.
func OnHeap(buffer []byte) bool {
	base, _, _ := findObject(uintptr(cpu.Address(buffer)), 0, 0)
	return base != 0
}

// An Allocation is an object on Go's heap. A slice of any part keeps all of it alive.
type Allocation struct {
	Address     uint64
	Size        int
	HasPointers bool // so it may keep others alive too
	usable      int  // Size, less what a large one was rounded up by
}

// Bytes returns all of the allocation that a pointer may point to, given a part of it.
func (a Allocation) Bytes(part []byte) []byte {
	start := unsafe.Add(unsafe.Pointer(unsafe.SliceData(part)), -int(cpu.Address(part)-a.Address))
	return unsafe.Slice((*byte)(start), a.usable)
}

// AllocationOf returns the allocation in which buffer starts. It fails for memory outside
// the heap, and under a release of Go whose heap it cannot read.
func AllocationOf(buffer []byte) (_ Allocation, ok bool) {
	if !isSpanLayoutKnown() {
		return Allocation{}, false
	}
	return allocationOf(buffer)
}

func allocationOf(buffer []byte) (_ Allocation, ok bool) {
	defer runtime.KeepAlive(buffer)
	base, holder, _ := findObject(uintptr(cpu.Address(buffer)), 0, 0)
	if base == 0 {
		return Allocation{}, false
	}
	const noScan = 1
	s := (*span)(holder)
	return Allocation{uint64(base), int(s.objectSize), s.class&noScan == 0, int(min(s.objectSize, s.limit-base))}, true
}

// A span is the start of the runtime's mspan. The named fields do not change while any
// of its objects is alive.
type span struct {
	_          [6]uintptr // next to manualFreeList
	_          [4]uint16  // freeindex to freeIndexForScan
	_          uint64     // allocCache
	_          [3]uintptr // allocBits to pinnerBits
	_          [2]uint32  // sweepgen and divMul
	_          uint16     // allocCount
	class      uint8      // spanclass
	_          [5]uint8   // state to allocCountBeforeCache
	objectSize uintptr    // elemsize
	limit      uintptr
}

// isSpanLayoutKnown tries span on known allocations, since the runtime may change its own.
var isSpanLayoutKnown = sync.OnceValue(func() bool {
	for _, size := range [...]int{64, 96, 40 << 10} {
		withPointers := make([]*byte, size/int(unsafe.Sizeof(uintptr(0))))
		samples = [...][]byte{make([]byte, size), unsafe.Slice((*byte)(unsafe.Pointer(&withPointers[0])), size)}
		for i, sample := range samples {
			if got, _ := allocationOf(sample); got.Size != size || got.usable != size || got.HasPointers != (i == 1) {
				return false
			}
		}
	}
	clear(samples[:])
	return true
})

// samples is global so that its slices are on the heap.
var samples [2][]byte

// The runtime has no exported way to tell, and has undertaken to keep this function
// and its signature: see go.dev/issue/67401.
//
//go:linkname findObject runtime.findObject
func findObject(address, refBase, refOffset uintptr) (base uintptr, span unsafe.Pointer, index uintptr)
