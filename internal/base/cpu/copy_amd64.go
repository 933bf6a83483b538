package cpu

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// streamSize is from where a trip through memory beats the handing over of lines.
const streamSize = 1024

// Put is copy into memory that this processor will not read soon. Later stores
// stay behind it.
func Put(dst, src []byte) {
	if len(src) >= streamSize && cpu.X86.HasAVX2 {
		skew := int(-Address(dst) % LineSize)
		size := (len(src) - skew) &^ (LineSize - 1)
		copy(dst, src[:skew])
		putLines(&dst[skew:][:size][0], &src[skew], size)
		dst, src = dst[skew+size:], src[skew+size:]
	}
	copy(dst, src)
}

// Get is copy out of memory that another processor has Put.
func Get(dst, src []byte) {
	if len(src) >= streamSize && cpu.X86.HasAVX2 && !Race { // the detector must see dst change
		size := len(src) &^ (LineSize - 1)
		getLines(&dst[:size][0], &src[0], size)
		dst, src = dst[size:], src[size:]
	}
	copy(dst, src)
}

// WillRead starts to fetch lines.
func WillRead[Line any](lines []Line) {
	if len(lines) > 0 {
		willRead(unsafe.Pointer(&lines[0]), len(lines))
	}
}

// WillWrite starts to take a line away from the other processors.
func WillWrite[Line any](line *Line) { willWrite(unsafe.Pointer(line)) }

// Pause idles for some 20 to 40 ns, between two looks at a line.
func Pause()

//go:noescape
func willWrite(line unsafe.Pointer)

//go:noescape
func putLines(dst, src *byte, size int)

//go:noescape
func getLines(dst, src *byte, size int)

//go:noescape
func willRead(first unsafe.Pointer, count int)
