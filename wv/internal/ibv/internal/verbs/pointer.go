//go:build linux

package verbs

import "unsafe"

// A Handle is the address of an object that a library made.
type Handle uintptr

// HandleOf returns the handle by which events and work requests name an object.
func HandleOf[T QP | CQ | SRQ | MR | MW](object *T) Handle { return Handle(addressOf(object)) }

// Address returns where a buffer starts.
func Address(buffer []byte) uint64 { return uint64(addressOf(unsafe.SliceData(buffer))) }

// addressOf is only for memory that stays in place: C's, or pinned.
func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// pointerTo is only for C memory.
func pointerTo[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// wordsAt is only for C memory.
func wordsAt(address uintptr, count int) []uintptr {
	return unsafe.Slice(pointerTo[uintptr](address), count)
}

// extended returns nil if the library is too old to have the fields.
func (c *Context) extended() *extendedContext {
	const offset = unsafe.Offsetof(extendedContext{}.context)
	e := pointerTo[extendedContext](addressOf(c) - offset)
	if e.size < offset+unsafe.Sizeof(*c) {
		return nil
	}
	return e
}

func (a *DeviceAttr) size() uintptr { return unsafe.Sizeof(*a) }

func (p *connParam) privateData() []byte {
	if p.data == nil {
		return nil
	}
	return unsafe.Slice(p.data, p.dataLength)
}
