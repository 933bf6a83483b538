package addrspace

import "runtime/debug"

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
