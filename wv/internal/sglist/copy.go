// Package sglist copies to and from the memory that a request's SGEs name.
//
// An SGE is an address, and keeps nothing alive. So the caller must have found each
// within a registered region, and must keep that region registered meanwhile.
package sglist

import (
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

// A Mode says where the two sides of a copy are cached. It changes only the speed.
type Mode uint8

// The modes.
const (
	Local    Mode = iota
	Prefetch      // the source is in another processor's cache
	Uncached      // likewise, and this processor will not read the destination soon
)

// Bytes returns the memory of an SGE.
func Bytes(sge *wv.SGE) []byte {
	address := uintptr(sge.Address)
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), sge.Length)
}

// Gather fills dst with the bytes of list from offset on, of which there must be
// enough. Whoever sees the last byte of dst sees all before it.
func Gather(dst []byte, list []wv.SGE, offset int, mode Mode) {
	gather(unsafe.SliceData(dst), len(dst), unsafe.SliceData(list), offset, mode)
}

// Scatter is Gather in the other direction.
func Scatter(src []byte, list []wv.SGE, offset int, mode Mode) {
	scatter(unsafe.SliceData(src), len(src), unsafe.SliceData(list), offset, mode)
}

// forEachPiece calls f for the parts of size bytes, from offset in a list on, with
// the count of the bytes before each.
func forEachPiece(list *wv.SGE, offset, size int, f func(piece []byte, done int)) {
	for i, done := 0, 0; done < size; i++ {
		buffer := Bytes(&unsafe.Slice(list, i+1)[i])
		if offset < len(buffer) {
			piece := buffer[offset:min(len(buffer), offset+size-done)]
			f(piece, done)
			done += len(piece)
		}
		offset = max(offset-len(buffer), 0)
	}
}

func gatherInGo(dst *byte, size int, list *wv.SGE, offset int, _ Mode) {
	forEachPiece(list, offset, size, func(piece []byte, done int) { copyLastByteLast(unsafe.Slice(dst, size)[done:], piece) })
}

func scatterInGo(src *byte, size int, list *wv.SGE, offset int, _ Mode) {
	forEachPiece(list, offset, size, func(piece []byte, done int) { copyLastByteLast(piece, unsafe.Slice(src, size)[done:][:len(piece)]) })
}

// copyLastByteLast copies src, which is not empty. The builtin promises no order.
func copyLastByteLast(dst, src []byte) {
	last := len(src) - 1
	copy(dst, src[:last])
	cpu.Fence()
	dst[last] = src[last]
}
