package provider

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/nd"
)

// enter runs a call from the program, and returns its status. A fault at an
// address that the program gave is AccessViolation, and any other panic is
// InternalError: neither may unwind into the program.
func enter(call func() error) (status nd.Status) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			status = statusOfPanic(cause)
		}
	}()
	err := call()
	logFailure(err)
	return nd.StatusOf(err)
}

func statusOfPanic(cause any) nd.Status {
	if isFault(cause) {
		logFailure(refusal(nd.AccessViolation, "an argument points to memory that cannot be used:\n%s", debug.Stack()))
		return nd.AccessViolation
	}
	fmt.Fprintf(os.Stderr, "ndprovider: panic: %v\n%s", cause, debug.Stack())
	return nd.InternalError
}

// isFault reports whether a panic is that of a bad address, or of nil.
func isFault(cause any) bool {
	err, ok := cause.(runtime.Error)
	return ok && strings.Contains(err.Error(), "invalid memory address")
}

// invoke runs a method of the object behind this.
func invoke[T any](this uintptr, method func(T) error) uintptr {
	return uintptr(enter(func() error {
		o, ok := lookup[T](this)
		if !ok {
			return refusal(nd.InvalidHandle, "the object at %#x has been released", this)
		}
		return method(o)
	}))
}

// Each methodN makes an entry of a method table from a method that takes N
// arguments and returns a status.

func method0[T any](method func(T) error) uintptr {
	return windows.NewCallback(func(this uintptr) uintptr {
		return invoke(this, method)
	})
}

func method1[T, A any](method func(T, A) error) uintptr {
	return windows.NewCallback(func(this uintptr, a A) uintptr {
		return invoke(this, func(o T) error { return method(o, a) })
	})
}

func method2[T, A, B any](method func(T, A, B) error) uintptr {
	return windows.NewCallback(func(this uintptr, a A, b B) uintptr {
		return invoke(this, func(o T) error { return method(o, a, b) })
	})
}

func method3[T, A, B, C any](method func(T, A, B, C) error) uintptr {
	return windows.NewCallback(func(this uintptr, a A, b B, c C) uintptr {
		return invoke(this, func(o T) error { return method(o, a, b, c) })
	})
}

func method4[T, A, B, C, D any](method func(T, A, B, C, D) error) uintptr {
	return windows.NewCallback(func(this uintptr, a A, b B, c C, d D) uintptr {
		return invoke(this, func(o T) error { return method(o, a, b, c, d) })
	})
}

func method6[T, A, B, C, D, E, F any](method func(T, A, B, C, D, E, F) error) uintptr {
	return windows.NewCallback(func(this uintptr, a A, b B, c C, d D, e E, f F) uintptr {
		return invoke(this, func(o T) error { return method(o, a, b, c, d, e, f) })
	})
}

func method8[T, A, B, C, D, E, F, G, H any](method func(T, A, B, C, D, E, F, G, H) error) uintptr {
	return windows.NewCallback(func(this uintptr, a A, b B, c C, d D, e E, f F, g G, h H) uintptr {
		return invoke(this, func(o T) error { return method(o, a, b, c, d, e, f, g, h) })
	})
}

func method9[T, A, B, C, D, E, F, G, H, I any](method func(T, A, B, C, D, E, F, G, H, I) error) uintptr {
	return windows.NewCallback(func(this uintptr, a A, b B, c C, d D, e E, f F, g G, h H, i I) uintptr {
		return invoke(this, func(o T) error { return method(o, a, b, c, d, e, f, g, h, i) })
	})
}

func method10[T, A, B, C, D, E, F, G, H, I, J any](method func(T, A, B, C, D, E, F, G, H, I, J) error) uintptr {
	return windows.NewCallback(func(this uintptr, a A, b B, c C, d D, e E, f F, g G, h H, i I, j J) uintptr {
		return invoke(this, func(o T) error { return method(o, a, b, c, d, e, f, g, h, i, j) })
	})
}

// Each valueN does the same for a method that returns a count or a token. If the
// call fails, that is 0.

func value0[T any, V ~uint32](method func(T) V) uintptr {
	return windows.NewCallback(func(this uintptr) (value uintptr) {
		invoke(this, func(o T) error { value = uintptr(method(o)); return nil })
		return value
	})
}

func value2[T, A, B any](method func(T, A, B) uint32) uintptr {
	return windows.NewCallback(func(this uintptr, a A, b B) (value uintptr) {
		invoke(this, func(o T) error { value = uintptr(method(o, a, b)); return nil })
		return value
	})
}
