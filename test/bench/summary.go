//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/netdirect-go/netdirect/internal/plot"
)

// bounds are the worst ratios, ours over UCX's, that a curve may have. Zero means no bound.
type bounds struct {
	everySize float64 // must hold at each size
	mean      float64 // must hold for both geometric means
	goal      float64 // should hold for both geometric means
}

// smallSizes is the largest size of the second mean, which keeps a lead in large
// copies from hiding a loss in ordinary messages.
const smallSizes = 256 * kib

const summaryHead = "| Plain program, beside UCX | Worst size | Geometric mean | The same up to 256 KiB | Must: every size | Must: means | Goal: means |\n" +
	"|---|---|---|---|---|---|---|"

// summary is the curve's line of the Markdown table.
func (c curve) summary() string {
	worst := slices.MinFunc(c.points, func(a, b point) int { return c.metric.compare(a.ratio(), b.ratio()) })
	var all, small []float64
	for _, p := range c.points {
		all = append(all, p.ratio())
		if p.size <= smallSizes {
			small = append(small, p.ratio())
		}
	}
	means, smallMean := []float64{geometricMean(all)}, ""
	if len(small) > 0 {
		means = append(means, geometricMean(small))
		smallMean = fmt.Sprintf("%.2f×", means[1])
	}
	return fmt.Sprintf("| %s | %.2f× at %s | %.2f× | %s | %s | %s | %s |",
		c.name, worst.ratio(), plot.FormatSize(worst.size), means[0], smallMean,
		c.metric.verdict(c.bounds.everySize, worst.ratio()), c.metric.verdict(c.bounds.mean, means...), c.metric.verdict(c.bounds.goal, means...))
}

// detail is the line for one size. It marks a ratio that misses the bound for every size.
func (r *curveRow) detail(p point) string {
	line := fmt.Sprintf("%s %9s: %12s, %s %12s, %5.2f× (%.2f to %.2f)", r.name, plot.FormatSize(p.size),
		r.metric.format(p.ours()), p.name, r.metric.format(p.theirs()), p.ratio(), slices.Min(p.ratios()), slices.Max(p.ratios()))
	if !r.oneCore {
		line += fmt.Sprintf(", near %s, far %s", p.in(near), p.in(far))
	}
	if r.metric.compare(p.ratio(), r.bounds.everySize) < 0 {
		line += ", missed"
	}
	return line
}

// verdict states a bound, and whether all of the ratios keep it.
func (m metric) verdict(bound float64, ratios ...float64) string {
	if bound == 0 {
		return ""
	}
	sign, outcome := "≥", "met"
	if m.lowerIsBetter {
		sign = "≤"
	}
	if m.compare(slices.MinFunc(ratios, m.compare), bound) < 0 {
		outcome = "**missed**"
	}
	return fmt.Sprintf("%s %g×: %s", sign, bound, outcome)
}

func geometricMean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}
