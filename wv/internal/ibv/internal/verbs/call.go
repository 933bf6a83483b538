//go:build linux

package verbs

import (
	"cmp"
	"reflect"
	"runtime"
	"syscall"
)

// A function is the address of a C function whose arguments and result are
// integers or pointers.
type function uintptr

const maxArgs = 5

// A preparedCall is the data path's way into C: it allocates nothing and ignores
// errno. Pointers among its arguments lead to C, or to pinned memory.
type preparedCall struct {
	function function
	args     [3]uintptr
}

// call is the way into C off the data path. It pins the Go memory that the
// arguments point to until the function returns, but not what that points to.
func (f function) call(args ...any) (uintptr, syscall.Errno) {
	var words [maxArgs]uintptr
	var pins runtime.Pinner
	defer pins.Unpin()
	for i, arg := range args {
		switch value := reflect.ValueOf(arg); {
		case arg == nil:
		case value.CanInt():
			words[i] = uintptr(value.Int())
		case value.CanUint():
			words[i] = uintptr(value.Uint())
		default:
			pins.Pin(value.UnsafePointer())
			words[i] = value.Pointer()
		}
	}
	return f.callWords(words)
}

// try calls a function that returns 0 for success.
func (f function) try(args ...any) error {
	result, errno := f.call(args...)
	switch code := int32(result); {
	case code == 0:
		return nil
	case code == -1 && errno != 0:
		return errno
	default:
		return errnoOf(code)
	}
}

// errnoOf takes either sign, since drivers disagree.
func errnoOf(code int32) syscall.Errno { return syscall.Errno(max(code, -code)) }

// create calls a function that returns a new object, or NULL.
func create[T any](f function, args ...any) (*T, error) {
	result, errno := f.call(args...)
	if result == 0 {
		return nil, cmp.Or(errno, syscall.EINVAL) // some drivers forget errno
	}
	return pointerTo[T](result), nil
}
