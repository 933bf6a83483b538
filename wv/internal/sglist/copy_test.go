package sglist

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

type copier func(flat []byte, list []wv.SGE, offset int, mode Mode)

func TestCopiesMoveExactlyTheirBytesAtAnySizeAndAlignment(t *testing.T) { checkCopies(t) }

// memory is not on a stack, which may move away from an SGE's address.
var memory = make([]byte, 16<<10)

func checkCopies(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 10_000 {
		flat := make([]byte, len(memory))
		_, _ = source.Read(memory)
		_, _ = source.Read(flat)
		var sges []wv.SGE
		var places []int // in memory, of each byte of the message
		for at, left := 0, 1+random.IntN(4); left > 0; left-- {
			at += random.IntN(130)
			size := random.IntN(1 << random.IntN(12))
			sges = append(sges, wv.SGE{Address: cpu.Address(memory[at:]), Length: uint32(size)})
			for ; size > 0; size, at = size-1, at+1 {
				places = append(places, at)
			}
		}
		offset := random.IntN(len(places)+1) * random.IntN(2)
		size, start, mode := random.IntN(len(places)-offset+1), random.IntN(130), Mode(random.IntN(8))
		wantMemory, wantFlat := bytes.Clone(memory), bytes.Clone(flat)
		gathers := random.IntN(2) == 0
		for i, at := range places[offset : offset+size] {
			if gathers {
				wantFlat[start+i] = memory[at]
			} else {
				wantMemory[at] = flat[start+i]
			}
		}
		copiers := map[bool]copier{true: Gather, false: Scatter}
		if random.IntN(3) == 0 {
			copiers[true] = func(flat []byte, list []wv.SGE, offset int, _ Mode) { Write(flat, list, offset) }
			copiers[false] = func(flat []byte, list []wv.SGE, offset int, _ Mode) { Read(flat, list, offset) }
		}
		copiers[gathers](flat[start:start+size], sges, offset, mode)
		if !bytes.Equal(memory, wantMemory) || !bytes.Equal(flat, wantFlat) {
			t.Fatalf("a copy of %d bytes from offset %d in mode %d is wrong (gathering: %v)", size, offset, mode, gathers)
		}
	}
}
