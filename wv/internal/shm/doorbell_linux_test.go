package shm

import (
	"math"
	"math/bits"
	"testing"
)

func TestTheLinksOfBusyDoorbellsTakeTurns(t *testing.T) {
	var b bells
	for range 3 {
		b.activate(&bell{words: new(doorbell)})
	}
	served := map[*bell]*[doorbellWords]uint64{}
	for _, busy := range b.active {
		served[busy] = new([doorbellWords]uint64)
	}
	for range len(b.active) * doorbellBits / bitsPerTurn {
		for _, busy := range b.active {
			for word := range busy.words.rung {
				busy.words.rung[word].Store(math.MaxUint64)
			}
		}
		taken, word, set := b.takeTurn()
		if left := taken.words.rung[word].Load(); bits.OnesCount64(set) != bitsPerTurn || left != ^set {
			t.Fatalf("a turn took the bits %#x, and left %#x", set, left)
		}
		if served[taken][word]&set != 0 {
			t.Fatalf("the bits %#x of word %d came again before all others had their turn", set, word)
		}
		served[taken][word] |= set
	}
}
