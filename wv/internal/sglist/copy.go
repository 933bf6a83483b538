// Package sglist copies to and from the memory that a request's SGEs name.
//
// An SGE is an address, and keeps nothing alive. So the caller must have found each
// within a registered region, and must keep that region registered meanwhile.
//
// A program may watch or change memory with sync/atomic while a peer Writes or Reads it.
// So every copy stores each aligned word of its destination whole, of 8 bytes or of 4,
// and whoever sees its last byte sees all before it.
package sglist

import (
	"encoding/binary"
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

// A Mode is a set of facts about a copy. The zero value suits most.
type Mode uint8

// The facts.
const (
	// Prefetch says that the source is in another processor's cache.
	Prefetch Mode = 1 << iota
	// Uncached says that this processor will not read the destination soon.
	Uncached
	// SharedSource says that a program may be changing the source. Its words then
	// move whole, in place of the destination's, where the two are not aligned alike.
	SharedSource
)

const wordSize = 8

// Bytes returns the memory of an SGE.
func Bytes(sge *wv.SGE) []byte {
	address := uintptr(sge.Address)
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), sge.Length)
}

// Piece returns the bytes of list from offset on that lie side by side: at least one,
// and at most limit. The list must have some left.
func Piece(list []wv.SGE, offset, limit int) []byte {
	for offset >= int(list[0].Length) {
		list, offset = list[1:], offset-int(list[0].Length)
	}
	piece := Bytes(&list[0])[offset:]
	return piece[:min(len(piece), limit)]
}

// WholeWords shortens a fragment that starts at an address, so that it does not end
// within a word. Its length is at least that of a word.
func WholeWords(address uint64, length int) int {
	return length - int((address+uint64(length))%wordSize)
}

// Gather fills dst with the bytes of list from offset on, of which there must be enough.
func Gather(dst []byte, list []wv.SGE, offset int, mode Mode) {
	gather(unsafe.SliceData(dst), len(dst), unsafe.SliceData(list), offset, mode)
}

// Scatter is Gather in the other direction.
func Scatter(src []byte, list []wv.SGE, offset int, mode Mode) {
	scatter(unsafe.SliceData(src), len(src), unsafe.SliceData(list), offset, mode)
}

// Copy copies all of src to the start of dst, which is not on a stack.
func Copy(dst, src []byte, mode Mode) {
	sge := wv.SGE{Address: cpu.Address(dst), Length: uint32(len(src))}
	scatter(unsafe.SliceData(src), len(src), &sge, 0, mode)
}

// Write is Gather straight to a peer's memory. A word of that moves whole even if two SGEs share it.
func Write(target []byte, list []wv.SGE, offset int) {
	for at := splitWord(target, list, offset); at >= 0; at = splitWord(target, list, offset) {
		var word [wordSize]byte
		Gather(target[:at], list, offset, 0)
		Gather(word[:], list, offset+at, 0)
		cpu.Publish(cpu.Word(target[at:]), binary.NativeEndian.Uint64(word[:]))
		target, offset = target[at+wordSize:], offset+at+wordSize
	}
	Gather(target, list, offset, 0)
}

// Read is Write in the other direction.
func Read(source []byte, list []wv.SGE, offset int) {
	for at := splitWord(source, list, offset); at >= 0; at = splitWord(source, list, offset) {
		var word [wordSize]byte
		Scatter(source[:at], list, offset, SharedSource)
		binary.NativeEndian.PutUint64(word[:], *cpu.Word(source[at:]))
		Scatter(word[:], list, offset+at, 0)
		source, offset = source[at+wordSize:], offset+at+wordSize
	}
	Scatter(source, list, offset, SharedSource)
}

// splitWord returns where the first aligned word of flat starts that two SGEs share, or -1.
func splitWord(flat []byte, list []wv.SGE, offset int) int {
	for i := 1; i < len(list); i++ {
		offset -= int(list[i-1].Length) // so list[i] starts at -offset in flat
		if at := WholeWords(cpu.Address(flat), -offset); at != -offset && uint(at) < uint(max(len(flat)-wordSize+1, 0)) {
			return at
		}
	}
	return -1
}
