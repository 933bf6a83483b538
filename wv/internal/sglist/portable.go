package sglist

import (
	"encoding/binary"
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

func gatherInGo(dst *byte, size int, list *wv.SGE, offset int, mode Mode) {
	forEachPiece(list, offset, size, func(piece []byte, done int) { copyPiece(unsafe.Slice(dst, size)[done:], piece, mode) })
}

func scatterInGo(src *byte, size int, list *wv.SGE, offset int, mode Mode) {
	forEachPiece(list, offset, size, func(piece []byte, done int) {
		copyPiece(piece, unsafe.Slice(src, size)[done:][:len(piece)], mode)
	})
}

// copyPiece moves runs of whole words, and the bytes around them in the largest aligned units.
func copyPiece(dst, src []byte, mode Mode) {
	order := binary.NativeEndian // whose loads and stores are one instruction each
	for len(src) > 0 {
		address, size := cpu.Address(dst), 1
		if mode&SharedSource != 0 {
			address = cpu.Address(src)
		}
		switch {
		case address%wordSize == 0 && len(src) > wordSize:
			size = (len(src) - 1) &^ (wordSize - 1) // all but the unit with the last byte
			copyWords(dst[:size], src[:size])
		case address%wordSize == 0 && len(src) == wordSize:
			size = wordSize
			order.PutUint64(dst, order.Uint64(src))
		case address%4 == 0 && len(src) >= 4:
			size = 4
			order.PutUint32(dst, order.Uint32(src))
		default:
			dst[0] = src[0]
		}
		if dst, src = dst[size:], src[size:]; len(src) <= wordSize {
			cpu.Fence()
		}
	}
}

// copyWords relies on the builtin, which the garbage collector needs to move words whole
// if both sides and the length are aligned.
func copyWords(dst, src []byte) {
	if (cpu.Address(dst)|cpu.Address(src))%wordSize == 0 {
		copy(dst, src)
		return
	}
	for i := 0; i < len(src); i += wordSize {
		*(*[wordSize]byte)(dst[i:]) = *(*[wordSize]byte)(src[i:])
	}
}
