//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/internal/plot"
)

// runTime is how long each side is timed at a size of the curve.
const runTime = 60 * time.Millisecond

type curveOptions struct {
	sizes   []int // nil means the powers of two and the drawn sizes
	drawn   int
	seed    uint64 // zero means a new one
	verbose bool
	plot    string // the name of the SVG file, if any
}

// A curve is the outcome of a row: a point for each size, in ascending order.
type curve struct {
	*curveRow
	points []point
}

// A point is the comparison with the best build of UCX at one size.
type point struct {
	size int
	comparison
}

func (p point) ratio() float64 { return median(p.ratios()) }

// reportCurves measures the selected rows. As each finishes, it prints its
// summary and brings the plot up to date.
func (b *bench) reportCurves() error {
	sizes, origin := b.curve.chooseSizes()
	rows := slices.DeleteFunc(curveRows(), func(r curveRow) bool {
		return !b.pattern.MatchString("curve "+r.name) || !slices.ContainsFunc(sizes, r.covers)
	})
	if len(rows) == 0 || len(b.ucx) == 0 {
		if b.curve.plot != "" {
			return errors.New("nothing to plot: the curve needs UCX, and a row that -run and -sizes select")
		}
		return nil
	}
	fmt.Printf("\nSizes (%s): %v\n\n%s\n", origin, sizes, summaryHead)
	var curves []curve
	for _, r := range rows {
		c, err := b.measureCurve(&r, sizes)
		if err != nil {
			return err
		}
		fmt.Println(c.summary())
		curves = append(curves, c)
		if b.curve.plot != "" {
			if err := writePlot(b.curve.plot, curves); err != nil {
				return err
			}
		}
	}
	return nil
}

// chooseSizes also says how to get the same sizes again.
func (o curveOptions) chooseSizes() (sizes []int, origin string) {
	if o.sizes != nil {
		return o.sizes, "as given"
	}
	if o.seed == 0 {
		o.seed = 1 + rand.Uint64N(1e6)
	}
	return drawSizes(o.drawn, o.seed), fmt.Sprintf("`-drawn %d -seed %d`", o.drawn, o.seed)
}

func (b *bench) measureCurve(r *curveRow, sizes []int) (curve, error) {
	if r.oneCore {
		b = b.onOneCore()
	}
	c := curve{curveRow: r}
	lastTimes := make([]iterationTime, len(b.ucx))
	for _, size := range sizes {
		if !r.covers(size) {
			continue
		}
		var peers []contender
		for i, build := range b.ucx {
			peers = append(peers, b.timedUCX(build, r.ucx, r.metric, size, &lastTimes[i]))
		}
		best, err := b.compareWithBest(r, b.plain(r.provider, r.metric, size, r.flags...), peers)
		if err != nil {
			return c, fmt.Errorf("curve %s, %s: %w", r.name, plot.FormatSize(size), err)
		}
		p := point{size, best}
		c.points = append(c.points, p)
		if b.curve.verbose {
			fmt.Fprintln(os.Stderr, r.detail(p))
		}
	}
	return c, nil
}

// compareWithBest saves time by dropping the peers that are clearly slower in their first pair.
func (b *bench) compareWithBest(r *curveRow, ours contender, all []contender) (comparison, error) {
	byPlacement := !r.oneCore
	first := make([]comparison, len(all))
	if err := b.addPairs(first, ours, all, byPlacement); err != nil {
		return comparison{}, err
	}
	var peers []contender
	var comparisons []comparison
	for i, c := range first {
		beats := func(other comparison) bool { return r.metric.clearlySlower(c.pairs[0], other.pairs[0]) }
		if !slices.ContainsFunc(first, beats) {
			peers, comparisons = append(peers, all[i]), append(comparisons, c)
		}
	}
	for range b.pairs - 1 {
		if err := b.addPairs(comparisons, ours, peers, byPlacement); err != nil {
			return comparison{}, err
		}
	}
	return r.metric.bestPeer(comparisons), nil
}

// clearlySlower reports whether a's peer was slower than b's by more than runs
// usually differ. Figures from different placements say nothing about that.
func (m metric) clearlySlower(a, b pair) bool {
	const margin = 1.2
	return a.placement == b.placement && m.compare(a.theirs, b.theirs) < 0 && max(a.theirs, b.theirs) > margin*min(a.theirs, b.theirs)
}
