package addrspace

import (
	"runtime/debug"
	_ "unsafe" // for go:linkname

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// Try runs f. If that touches memory which cannot be used, Try ends it there, and
// returns the address.
func Try(f func()) (address uint64, faulted bool) {
	before := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(before)
		switch r := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			address, faulted = uint64(r.Addr()), true
		default:
			panic(r)
		}
	}()
	f()
	return 0, false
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
