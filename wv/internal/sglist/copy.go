// Package sglist copies to and from the memory that a request's SGEs name.
//
// An SGE is an address, and keeps nothing alive. So the caller must have found each
// within a registered region, and must keep that region registered meanwhile.
//
// A program may watch or change memory with sync/atomic while a peer Writes or Reads it.
// So every copy stores each aligned word of its destination whole, of 8 bytes or of 4,
// and whoever sees its last byte sees all before it, unless the mode is CachedElsewhere.
package sglist

import (
	"encoding/binary"
	"math"
	"unsafe"

	features "golang.org/x/sys/cpu"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

// A Mode is a set of facts about a copy. The zero value suits most.
type Mode uint8

// The facts.
const (
	// Uncached says that this processor will not read the destination soon.
	Uncached Mode = 1 << iota
	// SharedSource says that a program may be changing the source. Its words then
	// move whole, in place of the destination's, where the two are not aligned alike.
	SharedSource
	// CachedElsewhere says that another processor has the destination in its cache, but does not
	// look at it before a later store. The last byte then need not land last.
	CachedElsewhere
)

// MinUnfetched is the size from which a copy to lines that are CachedElsewhere overwrites them without
// fetching them first. That takes the string instructions of an amd64 processor about as recent as AVX-512.
// On a Zen 5, Sends of 8 to 16 KiB gain a third or more. On a Zen 3 they would lose a tenth.
var MinUnfetched = minUnfetched()

const stringsPayFrom = 2560

func minUnfetched() int {
	if features.X86.HasAVX512F {
		return stringsPayFrom
	}
	return math.MaxInt
}

// WordSize is the size of the words that move whole.
const WordSize = 8

// Bytes returns the memory of an SGE.
func Bytes(sge *wv.SGE) []byte {
	if sge.Length == 0 {
		return nil // The address may lie beyond any object, which the garbage collector must not see.
	}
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
	return length - int((address+uint64(length))%WordSize)
}

// Gather fills dst with the first bytes of list, of which there must be enough.
func Gather(dst []byte, list []wv.SGE, mode Mode) {
	gather(unsafe.SliceData(dst), len(dst), unsafe.SliceData(list), mode)
}

// Scatter is Gather in the other direction.
func Scatter(src []byte, list []wv.SGE, mode Mode) {
	scatter(unsafe.SliceData(src), len(src), unsafe.SliceData(list), mode)
}

// Skip takes the first count bytes off the memory of r, so that the next copy starts after them.
func Skip(r *wv.Request, count int) {
	r.Length -= count
	for i := 0; count > 0; i++ {
		sge := &r.SGList[i]
		part := min(count, int(sge.Length))
		sge.Address, sge.Length, count = sge.Address+uint64(part), sge.Length-uint32(part), count-part
	}
}

// Copy copies all of src to the start of dst, which is not on a stack.
func Copy(dst, src []byte, mode Mode) {
	sge := wv.SGE{Address: cpu.Address(dst), Length: uint32(len(src))}
	scatter(unsafe.SliceData(src), len(src), &sge, mode)
}

// UpToSplitWord is for a copy of size bytes between list and a peer's memory at an address. It
// returns how many come before the first word of that memory which two SGEs share.
func UpToSplitWord(list []wv.SGE, address uint64, size int) int {
	for i, border := 1, 0; i < len(list); i++ {
		border += int(list[i-1].Length)
		if start := WholeWords(address, border); start != border && start >= 0 && start+WordSize <= size {
			return start
		}
	}
	return size
}

// GatherWord is Gather for such a word.
func GatherWord(dst []byte, list []wv.SGE) {
	var word [WordSize]byte
	Gather(word[:], list, 0)
	cpu.Publish(cpu.Word(dst), binary.NativeEndian.Uint64(word[:]))
}

// ScatterWord is Scatter for one.
func ScatterWord(src []byte, list []wv.SGE) {
	var word [WordSize]byte
	binary.NativeEndian.PutUint64(word[:], *cpu.Word(src))
	Scatter(word[:], list, 0)
}
