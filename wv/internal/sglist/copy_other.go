//go:build !amd64 || race

// The race detector does not look into assembly, so it gets these versions too.

package sglist

import (
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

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

func gather(dst *byte, size int, list *wv.SGE, offset int, _ Mode) {
	forEachPiece(list, offset, size, func(piece []byte, done int) { copyLastByteLast(unsafe.Slice(dst, size)[done:], piece) })
}

func scatter(src *byte, size int, list *wv.SGE, offset int, _ Mode) {
	forEachPiece(list, offset, size, func(piece []byte, done int) { copyLastByteLast(piece, unsafe.Slice(src, size)[done:][:len(piece)]) })
}

// copyLastByteLast copies src, which is not empty. The builtin promises no order.
func copyLastByteLast(dst, src []byte) {
	last := len(src) - 1
	copy(dst, src[:last])
	cpu.Fence()
	dst[last] = src[last]
}
