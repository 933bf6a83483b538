//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// report measures the section's selected rows, and prints each as it finishes.
func (b *bench) report(s section) error {
	rows := slices.DeleteFunc(s.rows, func(r row) bool { return !b.pattern.MatchString(s.name + " " + r.name) })
	if len(rows) > 0 {
		fmt.Printf("\n| %s | Ours | Beside | Ratio (lowest to highest) |\n|---|---|---|---|\n", s.name)
	}
	for _, r := range rows {
		figures, err := b.takeTurns(slices.Concat([]contender{r.ours}, r.peers, r.references))
		if err != nil {
			return fmt.Errorf("%s %s: %w", s.name, r.name, err)
		}
		fmt.Println(r.format(figures[0], figures[1:]))
	}
	return nil
}

// A series is one contender's figure in each turn.
type series struct {
	name   string
	values []float64
}

func (b *bench) takeTurns(contenders []contender) ([]series, error) {
	figures := make([]series, len(contenders))
	for range b.pairs {
		for i, c := range contenders {
			value, err := c.measure()
			if err != nil {
				return nil, err
			}
			figures[i] = series{c.name, append(figures[i].values, value)}
		}
	}
	return figures, nil
}

func (r *row) format(ours series, others []series) string {
	peers, shown := others[:len(r.peers)], others[len(r.peers):]
	if len(peers) > 0 {
		byMedian := func(a, b series) int { return cmp.Compare(median(a.values), median(b.values)) }
		best := slices.MaxFunc(peers, byMedian)
		if r.metric.lowerIsBetter {
			best = slices.MinFunc(peers, byMedian)
		}
		shown = append([]series{best}, shown...)
	}
	var beside, ratios []string
	for _, other := range shown {
		each := make([]float64, len(ours.values))
		for i := range each {
			each[i] = ours.values[i] / other.values[i]
		}
		beside = append(beside, other.name+": "+r.metric.format(other.values))
		ratios = append(ratios, fmt.Sprintf("%.2f× (%.2f to %.2f)", median(each), slices.Min(each), slices.Max(each)))
	}
	if len(shown) == 0 {
		ratios = []string{fmt.Sprintf("(%.3g to %.3g)", slices.Min(ours.values)*r.metric.scale, slices.Max(ours.values)*r.metric.scale)}
	}
	return fmt.Sprintf("| %s | %s | %s | %s |", r.name, r.metric.format(ours.values), strings.Join(beside, "; "), strings.Join(ratios, "; "))
}

func (m metric) format(values []float64) string {
	value := median(values) * m.scale
	if value >= 100 {
		return fmt.Sprintf("%.0f %s", value, m.unit)
	}
	return fmt.Sprintf("%.3g %s", value, m.unit)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
