package transfer

import (
	"context"
	"time"

	"github.com/netdirect-go/netdirect/samples/internal/cpu"
)

// Measure walks the schedule for a client: it times each call of perform and
// prints a row. Perform must return only once the last byte has arrived.
func (r *Run) Measure(ctx context.Context, perform func(Round) error) error {
	r.printHeader()
	var before Round
	var took time.Duration
	for _, round := range r.schedule() {
		switch {
		case r.child != nil:
			if r.hasDefaultSchedule() && !round.Warmup {
				round = shorten(round, before, took)
			}
			r.child.order(round)
		case before.Warmup && r.hasDefaultSchedule():
			pause(ctx, time.Second) // as Microsoft's clients do
		}

		r.Laps.reset(round.Iterations)
		load, start := cpu.Read(), time.Now()
		if err := perform(round); err != nil {
			return err
		}
		before, took = round, max(time.Since(start), 1)
		r.Laps.finish()

		if !round.Warmup {
			if err := r.printRow(round, took, cpu.LoadSince(load)); err != nil {
				return err
			}
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
