package cpu

import "github.com/netdirect-go/netdirect/nd"

// A CopyMode says where the two sides of a copy are cached. It changes only the speed.
type CopyMode uint8

// The modes.
const (
	Local    CopyMode = iota
	Prefetch          // the source is in another processor's cache
	Uncached          // likewise, and this processor will not read the destination soon
)

// forEachPiece calls f for the parts of size bytes, from offset in sges on, with
// the count of the bytes before each.
func forEachPiece(sges []nd.SGE, offset, size int, f func(piece []byte, done int)) {
	for done := 0; done < size; sges = sges[1:] {
		buffer := sges[0].Buffer
		if offset < len(buffer) {
			piece := buffer[offset:min(len(buffer), offset+size-done)]
			f(piece, done)
			done += len(piece)
		}
		offset = max(offset-len(buffer), 0)
	}
}

func gatherInGo(dst []byte, sges []nd.SGE, offset int, _ CopyMode) {
	forEachPiece(sges, offset, len(dst), func(piece []byte, done int) { copyLastByteLast(dst[done:], piece) })
}

func scatterInGo(src []byte, sges []nd.SGE, offset int, _ CopyMode) {
	forEachPiece(sges, offset, len(src), func(piece []byte, done int) { copyLastByteLast(piece, src[done:][:len(piece)]) })
}

// copyLastByteLast copies src, which is not empty. The builtin promises no order.
func copyLastByteLast(dst, src []byte) {
	last := len(src) - 1
	copy(dst, src[:last])
	Fence()
	dst[last] = src[last]
}
