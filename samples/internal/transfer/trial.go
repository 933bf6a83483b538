package transfer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/netdirect-go/netdirect/samples/internal/clock"
)

// A trial is one round of all initiators of a side.
type trial struct {
	meters  []*Meter
	tallies []tally       // valid once done is closed
	done    chan struct{} // never closed if an initiator fails
}

// A tally is what one initiator did in a round.
type tally struct {
	Iterations int
	Took       time.Duration // since the first initiator started
}

func (s *side) newTrial(round Round) *trial {
	t := &trial{tallies: make([]tally, len(s.initiators)), done: make(chan struct{})}
	for range s.initiators {
		t.meters = append(t.meters, newMeter(round, s.program.timesRequests(&s.settings)))
	}
	if len(s.initiators) == 0 {
		close(t.done)
	}
	return t
}

func (s *side) startTrial(ctx context.Context, t *trial, round Round) {
	start := sync.OnceValue(clock.Now)
	var finished atomic.Int64
	for i, initiator := range s.initiators {
		s.goWork(func() error {
			t.meters[i].start(start(), round.Duration)
			n, err := initiator.Perform(ctx, round, t.meters[i])
			if err != nil {
				return err
			}
			t.tallies[i] = tally{n, max(clock.Now()-start(), 1)}
			t.meters[i].published.Store(int64(n))
			if finished.Add(1) == int64(len(s.initiators)) {
				close(t.done)
			}
			return nil
		})
	}
}

// wait reports whether the trial is done, and waits at most patience for that.
func (t *trial) wait(ctx context.Context, patience time.Duration) bool {
	select {
	case <-t.done:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// completed returns the iterations so far.
func (t *trial) completed() (n int) {
	for _, m := range t.meters {
		n += int(m.published.Load())
	}
	return n
}

// latencies returns those of all initiators, or nil if they time no single requests. Call it once.
func (t *trial) latencies() *hdrhistogram.Histogram {
	all := t.meters[0].latencies
	for _, m := range t.meters[1:] {
		if all != nil {
			all.Merge(m.latencies)
		}
	}
	return all
}
