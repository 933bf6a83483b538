package cpu

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

type copier func(flat []byte, sges []nd.SGE, offset int, mode CopyMode)

func TestCopiesMoveExactlyTheirBytesAtAnySizeAndAlignment(t *testing.T) {
	checkCopies(t, Gather, Scatter)
	checkCopies(t, gatherInGo, scatterInGo)
}

func checkCopies(t *testing.T, gather, scatter copier) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	const room = 16 << 10
	for range 10_000 {
		memory, flat := make([]byte, room), make([]byte, room)
		_, _ = source.Read(memory)
		_, _ = source.Read(flat)
		var sges []nd.SGE
		var places []int // in memory, of each byte of the message
		for at, left := 0, 1+random.IntN(4); left > 0; left-- {
			at += random.IntN(130)
			size := random.IntN(1 << random.IntN(12))
			sges = append(sges, nd.SGE{Buffer: memory[at : at+size]})
			for ; size > 0; size, at = size-1, at+1 {
				places = append(places, at)
			}
		}
		offset := random.IntN(len(places)+1) * random.IntN(2)
		size, start, mode := random.IntN(len(places)-offset+1), random.IntN(130), CopyMode(random.IntN(3))
		wantMemory, wantFlat := bytes.Clone(memory), bytes.Clone(flat)
		gathers := random.IntN(2) == 0
		for i, at := range places[offset : offset+size] {
			if gathers {
				wantFlat[start+i] = memory[at]
			} else {
				wantMemory[at] = flat[start+i]
			}
		}
		map[bool]copier{true: gather, false: scatter}[gathers](flat[start:start+size], sges, offset, mode)
		if !bytes.Equal(memory, wantMemory) || !bytes.Equal(flat, wantFlat) {
			t.Fatalf("a copy of %d bytes from offset %d in mode %d is wrong (gathering: %v)", size, offset, mode, gathers)
		}
	}
}
