package addrspace

import "runtime/debug"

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
