package shm

import (
	"math/rand/v2"
	"testing"
)

func TestTheFirstLookFollowsTheTimeOfReplies(t *testing.T) {
	const replies, spread = 10_000, 3 * stepsPerPause
	random := rand.New(rand.NewPCG(1, 2))
	var delay int64
	for _, soonest := range []int64{maxReplyDelay / 2, 0, maxReplyDelay - spread} {
		early := 0
		for range replies {
			wasEarly := delay < soonest+random.Int64N(spread)
			if delay = nextReplyDelay(delay, wasEarly); wasEarly {
				early++
			}
		}
		if early < replies/6 || early > replies/4 {
			t.Errorf("replies from step %d on: %d of %d first looks were early, want a fifth", soonest, early, replies)
		}
	}
	for range replies {
		delay = nextReplyDelay(delay, true)
	}
	if delay != maxReplyDelay {
		t.Errorf("slow replies left a delay of %d, want %d", delay, maxReplyDelay)
	}
}
