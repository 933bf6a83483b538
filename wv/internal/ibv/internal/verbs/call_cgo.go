//go:build linux && cgo && !ndpurego

package verbs

/*
#cgo LDFLAGS: -ldl

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// Only integers cross, so cgo checks no pointer and nothing escapes. The
// noescape and nocallback directives would add a few nanoseconds to each call.
typedef uintptr_t word;

static int nd_call3(word f, word a, word b, word c) {
	return ((int (*)(word, word, word))f)(a, b, c);
}

static word nd_call5(word f, word a, word b, word c, word d, word e) {
	return ((word (*)(word, word, word, word, word))f)(a, b, c, d, e);
}
*/
import "C"

import (
	"errors"
	"runtime"
	"syscall"
	"unsafe"
)

func openLibrary(name string) (lookup func(symbol string) function, err error) {
	runtime.LockOSThread() // dlerror belongs to the thread
	defer runtime.UnlockOSThread()
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	library := C.dlopen(cName, C.RTLD_NOW|C.RTLD_GLOBAL)
	if library == nil {
		return nil, errors.New(C.GoString(C.dlerror()))
	}
	return func(symbol string) function {
		cSymbol := C.CString(symbol)
		defer C.free(unsafe.Pointer(cSymbol))
		return function(C.dlsym(library, cSymbol))
	}, nil
}

func (c *preparedCall) run() int32 {
	return int32(C.nd_call3(C.word(c.function), C.word(c.args[0]), C.word(c.args[1]), C.word(c.args[2])))
}

func (f function) callWords(args [maxArgs]uintptr) (uintptr, syscall.Errno) {
	result, err := C.nd_call5(C.word(f), C.word(args[0]), C.word(args[1]), C.word(args[2]), C.word(args[3]), C.word(args[4]))
	errno, _ := err.(syscall.Errno) //nolint:errorlint // cgo never wraps it
	return uintptr(result), errno
}
