package shm

import "testing"

func TestTheWordsOfBusyDoorbellsTakeTurns(t *testing.T) {
	var b bells
	for range 3 {
		b.activate(&bell{words: new(doorbell)})
	}
	type place struct {
		bell *bell
		word int
	}
	served := map[place]bool{}
	for range len(b.active) * doorbellWords {
		for _, busy := range b.active {
			for word := range busy.words.rung {
				busy.words.rung[word].Store(1)
			}
		}
		taken, word, set := b.takeWord()
		if served[place{taken, word}] || set != 1 {
			t.Fatalf("word %d, with the bits %#x, came again before all others had their turn", word, set)
		}
		served[place{taken, word}] = true
	}
}
