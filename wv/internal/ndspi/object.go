//go:build windows && !386

package ndspi

import (
	"runtime"
	"syscall"
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// The most methods of an ND2 interface, and the most arguments of a method, its object included.
const (
	maxMethods   = ndabi.ConnectorMethods
	maxArguments = 11
)

// An object is one of the vendor's, in the vendor's memory.
type object struct{ methods *[maxMethods]uintptr }

// invoke calls a method without allocating. Go memory that an argument names must be pinned.
func (o *object) invoke(method ndabi.Method, arguments ...uintptr) uint32 {
	all := [maxArguments]uintptr{address(o)}
	count := 1 + copy(all[1:], arguments)
	result, _, _ := syscall.SyscallN(o.methods[method], all[:count]...)
	return uint32(result)
}

// call is invoke for a method that returns a status.
func (o *object) call(method ndabi.Method, arguments ...uintptr) nd.Status {
	return nd.Status(o.invoke(method, arguments...))
}

// create calls a method whose arguments stand between an interface ID and the object that it makes.
func (o *object) create(method ndabi.Method, iid *ndabi.GUID, arguments ...uintptr) (*object, nd.Status) {
	var created *object
	var pins runtime.Pinner
	defer pins.Unpin()
	all := append(append([]uintptr{pin(&pins, iid)}, arguments...), pin(&pins, &created))
	status := o.call(method, all...)
	return created, status
}

// fill calls a method that takes a buffer and its size, and offers a larger one
// for as long as the method asks for it.
func (o *object) fill(method ndabi.Method, size uint32) ([]byte, nd.Status) {
	var pins runtime.Pinner
	defer pins.Unpin()
	for {
		buffer := make([]byte, size)
		status := o.call(method, pinSlice(&pins, buffer), pin(&pins, &size))
		if status != nd.BufferOverflow || int(size) <= len(buffer) {
			return buffer[:min(int(size), len(buffer))], status
		}
	}
}

func (o *object) retain()  { o.invoke(ndabi.AddRef) }
func (o *object) release() { o.invoke(ndabi.Release) }

// address returns an argument for a vendor's object, or for Go memory that is pinned.
func address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// pin returns an argument that is valid until the pinner's Unpin.
func pin[T any](pins *runtime.Pinner, p *T) uintptr {
	pins.Pin(p)
	return address(p)
}

// pinSlice is pin for a slice. An empty one is a null pointer.
func pinSlice[T any](pins *runtime.Pinner, s []T) uintptr {
	if len(s) == 0 {
		return 0
	}
	return pin(pins, &s[0])
}
