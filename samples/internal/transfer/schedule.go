package transfer

import (
	"cmp"
	"time"

	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// The schedule of Microsoft's samples.
const (
	MaxDefaultSize = 4 << 20 // the last of the default sizes

	maxVolume     = 500 * MaxDefaultSize // bytes of one size
	warmupSize    = session.HeaderSize
	defaultWarmup = 1000
)

// A Round is a number of iterations with messages of one size, on every connection.
type Round struct {
	Size, Iterations int
	Duration         time.Duration // if not 0, it ends the round, and Iterations does not
	Warmup           bool
}

func (o *options) schedule() []Round {
	sizes, warmup := cli.Doubling(1, MaxDefaultSize), Round{Size: warmupSize, Iterations: o.warmup, Warmup: true}
	if o.Operation == FetchAndAdd {
		sizes, warmup.Size = []int{WordSize}, WordSize
	} else if o.sizes != nil {
		sizes = o.sizes
	}
	var rounds []Round
	if o.warmup > 0 {
		rounds = append(rounds, warmup)
	}
	for _, size := range sizes {
		iterations := cmp.Or(o.iterations, min(o.program.MaxIterations, maxVolume/size))
		rounds = append(rounds, Round{Size: size, Iterations: iterations, Duration: o.duration})
	}
	return rounds
}

func (o *options) hasDefaultSchedule() bool {
	return o.sizes == nil && o.iterations == 0 && o.duration == 0
}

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
