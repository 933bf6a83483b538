//go:build linux

package ibv

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The model is rxe: channels take Receives in order, hold one each, and drop it when they end.
func TestLossTrackerFindsTheDroppedReceivesAndNoOthers(t *testing.T) {
	const depth, channels, none = 16, 4, ^uint32(0)
	for seed := range uint64(200) {
		random, tracker := rand.New(rand.NewPCG(seed, 0)), newLossTracker(depth)
		var queue []uint32
		dropped := map[uint32]bool{}
		post := func(slot uint32) {
			tracker.notePost(slot)
			queue = append(queue, slot)
		}
		repost := func(lost []uint32) {
			for _, slot := range lost {
				if !dropped[slot] {
					t.Fatalf("seed %d: slot %d is taken for lost, and is not", seed, slot)
				}
				delete(dropped, slot)
				post(slot)
			}
		}
		var running [channels]*channel
		held := slices.Repeat([]uint32{none}, channels)
		advance := func(i int) {
			if slot := held[i]; slot != none {
				held[i] = none
				repost(tracker.noteCompletion(running[i], slot))
				post(slot)
			} else if len(queue) > 0 {
				held[i], queue = queue[0], queue[1:]
			}
		}
		replace := func(i int) {
			if held[i] != none {
				dropped[held[i]], held[i] = true, none
			}
			repost(tracker.noteEnd(running[i]))
			running[i] = new(channel)
			tracker.noteStart(running[i])
		}

		for slot := range uint32(depth) {
			post(slot)
		}
		for i := range channels {
			replace(i)
		}
		for range 300 {
			if i := random.IntN(channels); random.IntN(8) == 0 && len(dropped) < depth/2 {
				replace(i)
			} else {
				advance(i)
			}
		}
		for i := range 4 * channels { // so that each completes a Receive that it takes from now on
			advance(i % channels)
		}
		if len(dropped) > 0 {
			t.Fatalf("seed %d: slots %v are still lost", seed, dropped)
		}
	}
}
