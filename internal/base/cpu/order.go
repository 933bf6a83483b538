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

// LoadByte reads a byte that a device or another process writes. It is never
// inlined, so no loop can hoist it.
//
//go:noinline
//go:norace
func LoadByte(at *byte) byte { return *at }

// CopyLastByteLast copies src, which is not empty, so that whoever sees its
// last byte sees all before it. The builtin promises no order.
func CopyLastByteLast(dst, src []byte) {
	last := len(src) - 1
	copy(dst, src[:last])
	Fence()
	dst[last] = src[last]
}

// Fence keeps earlier loads before later loads, and earlier stores before
// later stores, as other processors see them.
func Fence() {
	if runtime.GOARCH != "amd64" {
		var word atomic.Uint32
		word.Add(1)
		word.Load()
	}
}

// Publish stores a word after all earlier stores. An atomic store would first wait
// for those, and in that gap a reader that spins on their line takes it away again.
func Publish(word *uint64, value uint64) {
	if runtime.GOARCH == "amd64" {
		*word = value
	} else {
		atomic.StoreUint64(word, value)
	}
}

var outside atomic.Uint32

// Sync tells the race detector that data is about to leave the process or has
// just come in, by a way that it cannot see. Otherwise it costs nothing.
func Sync() {
	if Race {
		outside.Add(1)
	}
}
