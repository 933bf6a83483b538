package transfer

import (
	"slices"
	"time"
)

const maxLaps = 4096

// Laps times single iterations, for percentiles. Reading the clock takes a fair
// part of a fast round trip, so of a long round it times an even sample.
type Laps struct {
	next    int // the iteration at whose start the clock is read next
	stride  int
	epoch   time.Time
	running bool
	started time.Duration // since epoch
	times   []time.Duration
}

// Mark notes that iteration i of the round begins.
func (l *Laps) Mark(i int) {
	if i == l.next {
		l.tick(i)
	}
}

func (l *Laps) tick(i int) {
	now := time.Since(l.epoch)
	if l.running {
		l.times = append(l.times, now-l.started)
	}
	l.running, l.started = i%l.stride == 0, now
	if l.running {
		l.next = i + 1
	} else {
		l.next = i - 1 + l.stride
	}
}

func (l *Laps) reset(iterations int) {
	// An odd stride does not fall into step with work that is done in batches.
	stride := (iterations-1)/maxLaps + 1 | 1
	*l = Laps{stride: stride, epoch: time.Now(), times: slices.Grow(l.times[:0], maxLaps)}
}

func (l *Laps) finish() {
	if l.running {
		l.tick(l.next)
	}
	slices.Sort(l.times)
}

// percentile returns the time that p percent of the laps did not exceed.
func (l *Laps) percentile(p int) time.Duration {
	return l.times[(len(l.times)*p+99)/100-1]
}
