package cpu

import "unsafe"

// LineSize is the size of a cache line.
const LineSize = 64

// CopySmall is copy to a dst that the caller knows to be long enough. For one or
// two words it needs no call.
func CopySmall(dst, src []byte) {
	if tail := len(src) - 8; uint(tail) <= 8 {
		to, from := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src))
		*(*uint64)(to), *(*uint64)(unsafe.Add(to, tail)) = *(*uint64)(from), *(*uint64)(unsafe.Add(from, tail))
	} else {
		copy(dst, src)
	}
}
