//go:build !amd64 || race

package sglist

import (
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

// gather and scatter are for other processors, and for the race detector, which does not look into assembly.

func gather(dst *byte, size int, list *wv.SGE, mode Mode) {
	for i, rest := 0, unsafe.Slice(dst, size); len(rest) > 0; i++ {
		piece := Bytes(&unsafe.Slice(list, i+1)[i])
		piece = piece[:min(len(piece), len(rest))]
		copyPiece(rest, piece, mode)
		rest = rest[len(piece):]
	}
}

func scatter(src *byte, size int, list *wv.SGE, mode Mode) {
	for i, rest := 0, unsafe.Slice(src, size); len(rest) > 0; i++ {
		piece := Bytes(&unsafe.Slice(list, i+1)[i])
		piece = piece[:min(len(piece), len(rest))]
		copyPiece(piece, rest[:len(piece)], mode)
		rest = rest[len(piece):]
	}
}

// copyPiece moves runs of whole words, and the bytes around them in the largest aligned units.
// A unit moves as an array, since package binary stores byte by byte under the race detector.
func copyPiece(dst, src []byte, mode Mode) {
	for len(src) > 0 {
		address, size := cpu.Address(dst), 1
		if mode&SharedSource != 0 {
			address = cpu.Address(src)
		}
		switch {
		case address%WordSize == 0 && len(src) > WordSize:
			size = (len(src) - 1) &^ (WordSize - 1) // all but the unit with the last byte
			copyWords(dst[:size], src[:size])
		case address%WordSize == 0 && len(src) == WordSize:
			size = WordSize
			*(*[WordSize]byte)(dst) = *(*[WordSize]byte)(src)
		case address%4 == 0 && len(src) >= 4:
			size = 4
			*(*[4]byte)(dst) = *(*[4]byte)(src)
		default:
			dst[0] = src[0]
		}
		if dst, src = dst[size:], src[size:]; len(src) <= WordSize {
			cpu.Fence()
		}
	}
}

// copyWords relies on the builtin, which the garbage collector needs to move words whole
// if both sides and the length are aligned.
func copyWords(dst, src []byte) {
	if (cpu.Address(dst)|cpu.Address(src))%WordSize == 0 {
		copy(dst, src)
		return
	}
	for i := 0; i < len(src); i += WordSize {
		*(*[WordSize]byte)(dst[i:]) = *(*[WordSize]byte)(src[i:])
	}
}
