package sglist

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

func TestCopiesMoveExactlyTheirBytesAtAnySizeAndAlignment(t *testing.T) { checkCopies(t) }

// memory is not on a stack, which may move away from an SGE's address.
var memory = make([]byte, 140<<10)

func checkCopies(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 3000 {
		flat := make([]byte, len(memory))
		_, _ = source.Read(memory)
		_, _ = source.Read(flat)
		var sges []wv.SGE
		var places []int // in memory, of each byte of the message
		for at, left := 0, 1+random.IntN(4); left > 0; left-- {
			at += random.IntN(130)
			size := random.IntN(1 << random.IntN(16))
			if random.IntN(2) == 0 {
				at, size = (at+7)&^7, size&^7
			}
			sges = append(sges, wv.SGE{Address: cpu.Address(memory[at:]), Length: uint32(size)})
			for ; size > 0; size, at = size-1, at+1 {
				places = append(places, at)
			}
		}
		offset := random.IntN(len(places)+1) * random.IntN(2)
		size, start, mode := random.IntN(len(places)-offset+1), random.IntN(130)&^(7*random.IntN(2)), Mode(random.IntN(8))
		wantMemory, wantFlat := bytes.Clone(memory), bytes.Clone(flat)
		gathers := random.IntN(2) == 0
		for i, at := range places[offset : offset+size] {
			if gathers {
				wantFlat[start+i] = memory[at]
			} else {
				wantMemory[at] = flat[start+i]
			}
		}
		r := wv.Request{SGList: sges}
		Skip(&r, offset)
		if gathers {
			Gather(flat[start:start+size], r.SGList, mode)
		} else {
			Scatter(flat[start:start+size], r.SGList, mode)
		}
		if !bytes.Equal(memory, wantMemory) || !bytes.Equal(flat, wantFlat) {
			t.Fatalf("a copy of %d bytes from offset %d in mode %d is wrong (gathering: %v)", size, offset, mode, gathers)
		}
	}
}

func TestAWordThatTwoSGEsShareIsFound(t *testing.T) {
	for _, c := range []struct {
		lengths    []uint32
		address    uint64
		size, want int
	}{
		{[]uint32{24}, 3, 24, 24},
		{[]uint32{8, 16}, 0, 24, 24},
		{[]uint32{5, 19}, 3, 24, 24},
		{[]uint32{2, 22}, 3, 24, 24}, // the word starts before the copy
		{[]uint32{17, 3}, 0, 20, 20}, // or ends after it
		{[]uint32{4, 4}, 0, 8, 0},
		{[]uint32{8, 0, 3, 13}, 0, 24, 8},
		{[]uint32{7, 17}, 3, 24, 5},
	} {
		var list []wv.SGE
		for _, length := range c.lengths {
			list = append(list, wv.SGE{Length: length})
		}
		if got := UpToSplitWord(list, c.address, c.size); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestAnSGEThatIsUsedUpYieldsNoPointer(t *testing.T) {
	r := wv.Request{SGList: []wv.SGE{{Address: cpu.Address(memory), Length: uint32(len(memory))}}}
	if Skip(&r, len(memory)); Bytes(&r.SGList[0]) != nil {
		t.Fatal("the garbage collector would see a pointer beyond the buffer")
	}
}
