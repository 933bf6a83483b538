//go:build linux && ndpurego

package verbs

import (
	"runtime"
	"sync"
	"syscall"

	"github.com/ebitengine/purego"
)

func openLibrary(name string) (lookup func(symbol string) function, err error) {
	library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	return func(symbol string) function {
		address, _ := purego.Dlsym(library, symbol) // 0 if it is missing
		return function(address)
	}, nil
}

func (c *preparedCall) run() int32 {
	result, _, _ := purego.SyscallN(uintptr(c.function), c.args[:]...)
	return int32(result)
}

// errnoLocation is needed because purego does not report errno on Linux.
var errnoLocation = sync.OnceValue(func() uintptr {
	address, _ := purego.Dlsym(purego.RTLD_DEFAULT, "__errno_location") // glibc and musl both have it
	return address
})

func (f function) callWords(args [maxArgs]uintptr) (uintptr, syscall.Errno) {
	runtime.LockOSThread() // errno belongs to the thread
	defer runtime.UnlockOSThread()
	location, _, _ := purego.SyscallN(errnoLocation())
	errno := pointerTo[int32](location)
	*errno = 0
	result, _, _ := purego.SyscallN(uintptr(f), args[:]...)
	return result, syscall.Errno(*errno)
}
