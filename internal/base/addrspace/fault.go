package addrspace

import (
	"runtime/debug"
	_ "unsafe" // for go:linkname

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// Faults runs f. If that touches memory which cannot be used, Faults ends it there, and returns true.
func Faults(f func()) (faulted bool) {
	before := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(before)
		if faulted {
			MustBeFault(recover())
		}
	}()
	faulted = true // unless f returns
	f()
	return false
}

// MustBeFault takes what recover has returned, and panics again unless that is a memory fault.
func MustBeFault(recovered any) {
	if _, isFault := recovered.(interface{ Addr() uintptr }); !isFault {
		panic(recovered)
	}
}

// OnHeap reports whether buffer lies on Go's heap, which stays mapped for as long as
// anything points to it.
func OnHeap(buffer []byte) bool {
	base, _, _ := findObject(uintptr(cpu.Address(buffer)), 0, 0)
	return base != 0
}

// The runtime has no exported way to tell, and has undertaken to keep this function
// and its signature: see go.dev/issue/67401.
//
//go:linkname findObject runtime.findObject
func findObject(address, refBase, refOffset uintptr) (base, span, index uintptr)
