//go:build linux

package ibv

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

// The model is rxe: queue pairs take Receives in order, hold one each, and drop it when they end.
func TestLossTrackerFindsTheDroppedReceivesAndNoOthers(t *testing.T) {
	const depth, pairs, none = 16, 4, ^uint32(0)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tracker *lossTracker
		var queue []uint32
		dropped := map[uint32]bool{}
		post := func(slot uint32) {
			tracker.notePost(slot)
			queue = append(queue, slot)
		}
		tracker = newLossTracker(depth, func(slot uint32) {
			if !dropped[slot] {
				t.Fatalf("seed %d: slot %d is taken for lost, and is not", seed, slot)
			}
			delete(dropped, slot)
			post(slot)
		})
		var running [pairs]*hardware.QueuePair
		held := slices.Repeat([]uint32{none}, pairs)
		advance := func(i int) {
			if slot := held[i]; slot != none {
				held[i] = none
				tracker.noteCompletion(running[i], slot)
				post(slot)
			} else if len(queue) > 0 {
				held[i], queue = queue[0], queue[1:]
			}
		}
		replace := func(i int) {
			if held[i] != none {
				dropped[held[i]], held[i] = true, none
			}
			tracker.noteEnd(running[i])
			running[i] = new(hardware.QueuePair)
			tracker.noteStart(running[i])
		}

		for slot := range uint32(depth) {
			post(slot)
		}
		for i := range pairs {
			replace(i)
		}
		for range 300 {
			if i := random.IntN(pairs); random.IntN(8) == 0 && len(dropped) < depth/2 {
				replace(i)
			} else {
				advance(i)
			}
		}
		for i := range 4 * pairs { // so that each completes a Receive that it takes from now on
			advance(i % pairs)
		}
		if len(dropped) > 0 {
			t.Fatalf("seed %d: slots %v are still lost", seed, dropped)
		}
	}
}
