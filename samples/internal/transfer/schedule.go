package transfer

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// The schedule of Microsoft's samples.
const (
	MaxDefaultSize = 4 << 20 // the last of the default sizes

	maxVolume     = 500 * MaxDefaultSize // bytes of one size
	warmupSize    = session.HeaderSize
	defaultWarmup = 1000
)

// A Round is a number of iterations with messages of one size.
type Round struct {
	Size, Iterations int
	Warmup           bool
}

// Rounds yields the schedule, for a server that follows it.
func (r *Run) Rounds() iter.Seq[Round] {
	return func(yield func(Round) bool) {
		for _, round := range r.schedule() {
			if r.orders != nil {
				// If the client is gone, the connection tells; until then any count will do.
				round = cmp.Or(<-r.orders, round)
			}
			if !yield(round) {
				return
			}
		}
	}
}

// RoundCount returns how many rounds Rounds yields.
func (r *Run) RoundCount() int { return len(r.schedule()) }

// LargestSize returns the size of the largest message in the schedule.
func (r *Run) LargestSize() int {
	return slices.MaxFunc(r.schedule(), func(a, b Round) int { return cmp.Compare(a.Size, b.Size) }).Size
}

func (r *Run) schedule() []Round {
	var rounds []Round
	if r.warmup > 0 {
		rounds = append(rounds, Round{Size: warmupSize, Iterations: r.warmup, Warmup: true})
	}
	sizes := r.sizes
	if sizes == nil {
		for size := 1; size <= MaxDefaultSize; size *= 2 {
			sizes = append(sizes, size)
		}
	}
	for _, size := range sizes {
		iterations := cmp.Or(r.iterations, min(r.program.MaxIterations, maxVolume/size))
		rounds = append(rounds, Round{Size: size, Iterations: iterations})
	}
	return rounds
}

func (r *Run) hasDefaultSchedule() bool { return r.sizes == nil && r.iterations == 0 }

// shorten cuts a round down so that the default sweep takes about ten seconds
// on any provider, going by how long the round before took.
func shorten(round, before Round, took time.Duration) Round {
	const share = 300 * time.Millisecond // a size that is bound by bandwidth takes twice that
	fitting := defaultWarmup
	if took > 0 {
		fitting = int(float64(before.Iterations) * float64(share) / float64(took))
	}
	round.Iterations = max(1, min(round.Iterations, fitting))
	return round
}
