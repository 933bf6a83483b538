//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/netdirect-go/netdirect/internal/plot"
)

// smallSizes is the largest size of the second mean, which keeps a lead in large
// copies from hiding a loss in ordinary messages.
const smallSizes = 256 * kib

const summaryHead = "| Plain program, beside UCX | Worst size | Geometric mean | The same up to 256 KiB |\n" +
	"|---|---|---|---|"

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
	smallMean := "none"
	if len(small) > 0 {
		smallMean = fmt.Sprintf("%.2f×", geometricMean(small))
	}
	return fmt.Sprintf("| %s | %.2f× at %s | %.2f× | %s |", c.name, worst.ratio(), plot.FormatSize(worst.size), geometricMean(all), smallMean)
}

// detail is the line for one size.
func (r *curveRow) detail(p point) string {
	line := fmt.Sprintf("%s %9s: %12s, %s %12s, %5.2f× (%.2f to %.2f)", r.name, plot.FormatSize(p.size),
		r.metric.format(p.ours()), p.name, r.metric.format(p.theirs()), p.ratio(), slices.Min(p.ratios()), slices.Max(p.ratios()))
	if !r.oneCore {
		line += fmt.Sprintf(", near %s, far %s", p.in(near), p.in(far))
	}
	return line
}

func geometricMean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}
