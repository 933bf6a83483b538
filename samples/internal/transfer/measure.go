package transfer

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/clock"
	"github.com/netdirect-go/netdirect/samples/internal/cpu"
)

// A round that lasts longer than this shows its rate every second.
const shortRound = 3 * time.Second

// measure walks the schedule, and prints a row for each size.
func (c *client) measure(ctx context.Context) error {
	report, err := c.newReport()
	if err != nil {
		return err
	}
	var before outcome
	for _, round := range c.schedule() {
		switch {
		case round.Warmup || !c.hasDefaultSchedule():
		case c.bothEnds():
			round = shorten(round, before.round, before.took)
		case c.foreign && before.round.Warmup:
			pause(ctx, time.Second) // as Microsoft's clients do
		}
		if before, err = c.runRound(ctx, round); err != nil {
			return err
		}
		if !round.Warmup {
			if err := report.add(newRow(c.program, &c.settings, c.adapter.Provider(), before)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *client) runRound(ctx context.Context, round Round) (o outcome, err error) {
	t := c.newTrial(round)
	c.announce(ctx, round)
	machine, began := cpu.Read(), clock.Now()
	if !c.foreign {
		if _, err := c.control.ask(ctx, request{Start: &round}); err != nil {
			return o, err
		}
	}
	process := cpu.ReadProcess()
	c.startTrial(ctx, t, round)
	theirs, err := c.awaitRound(ctx, t, round)
	if err != nil {
		return o, err
	}

	o = outcome{round: round, out: t.tallies, took: longest(t.tallies)}
	if c.settings.Bidirectional {
		// The two clocks have no common start, so only this is sure to span both directions.
		o.back, o.took = theirs.Tallies, clock.Now()-began
		if !arePlausible(o.back, c.settings.Pairs) {
			return o, cli.Errorf(nd.DataError, "the server's figures are not those of %s", count(c.settings.Pairs, "queue pair"))
		}
	}
	o.clientLoad, o.machineLoad, o.latencies = process.Load(), cpu.LoadSince(machine), t.latencies()
	if !c.foreign {
		o.serverLoad = &theirs.Load
	}
	return o, nil
}

// awaitRound returns the server's status once the initiators of both sides have finished.
func (c *client) awaitRound(ctx context.Context, t *trial, round Round) (theirs status, err error) {
	began := clock.Now()
	untilNextSecond := func() time.Duration { return time.Second - (clock.Now()-began)%time.Second }
	var lastAt time.Duration
	var lastCompleted int
	for {
		done := t.wait(ctx, untilNextSecond())
		switch {
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case done && !c.foreign:
			theirs, err = c.control.ask(ctx, request{Patience: untilNextSecond()})
		case c.settings.Bidirectional:
			theirs, err = c.control.ask(ctx, request{})
		}
		if err != nil || done && (c.foreign || theirs.Done) {
			return theirs, err
		}

		at, completed := clock.Now()-began, t.completed()+theirs.Completed
		if !round.Warmup && max(at, round.Duration) > shortRound {
			rate := float64((completed-lastCompleted)*c.program.messages()) / (at - lastAt).Seconds()
			fmt.Fprintf(os.Stderr, "%6.0f s: %d bytes at %.3f Gb/s, %.0f messages/s\n", at.Seconds(), round.Size, gigabits(rate, round.Size), rate)
		}
		lastAt, lastCompleted = at, completed
	}
}

func arePlausible(tallies []tally, pairs int) bool {
	for _, t := range tallies {
		if t.Iterations < 1 || t.Took < 1 {
			return false
		}
	}
	return len(tallies) == pairs
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
