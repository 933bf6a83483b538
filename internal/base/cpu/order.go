package cpu

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// Address returns where buffer starts.
func Address(buffer []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buffer))))
}

// Within returns the part of buffer that starts at address and has length
// bytes, if all of it is there.
func Within(buffer []byte, address uint64, length int) ([]byte, bool) {
	offset, size := address-Address(buffer), uint64(len(buffer))
	if offset > size || uint64(length) > size-offset {
		return nil, false
	}
	return buffer[offset : offset+uint64(length)], true
}

// Contains reports whether all of part lies in buffer.
func Contains(buffer, part []byte) bool {
	offset := Address(part) - Address(buffer)
	return offset <= uint64(len(buffer)) && uint64(len(part)) <= uint64(len(buffer))-offset
}

// Word returns the first 8 bytes of buffer as one word. They must be aligned.
func Word(buffer []byte) *uint64 { return (*uint64)(unsafe.Pointer((*[8]byte)(buffer))) }

// NoEscape returns p, but hides that from escape analysis, so that a call through an
// interface does not move *p to the heap. The callee must not keep the pointer.
//
// A check of the conversion would be a call, during which the stack could move.
//
//go:nocheckptr
func NoEscape[T any](p *T) *T {
	address := uintptr(unsafe.Pointer(p))
	return *(**T)(unsafe.Pointer(&address))
}

// LoadByte reads a byte that a device or another process writes. It is never
// inlined, so no loop can hoist it.
//
//go:noinline
//go:norace
func LoadByte(at *byte) byte { return *at }

// Fence keeps earlier loads before later loads, and earlier stores before
// later stores, as other processors see them.
func Fence() {
	if runtime.GOARCH != "amd64" {
		var word atomic.Uint32
		word.Add(1)
		word.Load()
	}
}

// Publish stores a word so that it becomes visible after all earlier stores. An atomic store
// would first wait for those stores. During that wait a spinning reader would take the cache
// line back, which costs another miss.
func Publish(word *uint64, value uint64) {
	if runtime.GOARCH == "amd64" && !Race {
		*word = value
	} else {
		atomic.StoreUint64(word, value)
	}
}

// Observe loads a word that another goroutine may Publish. It is an atomic load, but on amd64 the
// compiler can fold it into a comparison. So a loop that waits for a change must also make a call.
func Observe(word *uint64) uint64 {
	if runtime.GOARCH == "amd64" && !Race {
		return *word
	}
	return atomic.LoadUint64(word)
}

// A Flag is an atomic.Bool whose Load is like [Observe].
type Flag struct{ value uint32 }

// Load reports whether the flag is set.
func (f *Flag) Load() bool {
	if runtime.GOARCH == "amd64" && !Race {
		return f.value != 0
	}
	return atomic.LoadUint32(&f.value) != 0
}

// Store sets or clears the flag.
func (f *Flag) Store(isSet bool) {
	var value uint32
	if isSet {
		value = 1
	}
	atomic.StoreUint32(&f.value, value)
}

var outside atomic.Uint32

// Sync tells the race detector that data is about to leave the process or has
// just come in, by a way that it cannot see. Otherwise it costs nothing.
func Sync() {
	if Race {
		outside.Add(1)
	}
}
