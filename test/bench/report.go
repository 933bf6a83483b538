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
	if len(rows) == 0 {
		return nil
	}
	head, rule := "Ours | Beside | Ratio (lowest to highest) |", "|---|---|---|---|"
	if s.byPlacement {
		head, rule = head+" Near; far |", rule+"---|"
	}
	fmt.Printf("\n| %s | %s\n%s\n", s.name, head, rule)
	for _, r := range rows {
		comparisons, err := b.takeTurns(&r, s.byPlacement)
		if err != nil {
			return fmt.Errorf("%s %s: %w", s.name, r.name, err)
		}
		fmt.Println(r.format(comparisons))
	}
	return nil
}

// A pair is our figure, and that of another contender right after it.
type pair struct {
	ours, theirs float64
	placement    placement // empty if it was not looked at
}

// A comparison is all the pairs with one contender, which has no name if there is none.
type comparison struct {
	name  string
	pairs []pair
}

func (c comparison) each(figure func(pair) float64) (values []float64) {
	for _, p := range c.pairs {
		values = append(values, figure(p))
	}
	return values
}

func (c comparison) ours() []float64   { return c.each(func(p pair) float64 { return p.ours }) }
func (c comparison) theirs() []float64 { return c.each(func(p pair) float64 { return p.theirs }) }
func (c comparison) ratios() []float64 {
	return c.each(func(p pair) float64 { return p.ours / p.theirs })
}

func (b *bench) takeTurns(r *row, byPlacement bool) ([]comparison, error) {
	others := slices.Concat(r.peers, r.references)
	if len(others) == 0 {
		others = []contender{{measure: func() (float64, error) { return 1, nil }}}
	}
	comparisons := make([]comparison, len(others))
	for range b.pairs {
		if err := b.addPairs(comparisons, r.ours, others, byPlacement); err != nil {
			return nil, err
		}
	}
	return comparisons, nil
}

// addPairs measures one pair with each of the others, and adds it to the comparison of the same index.
func (b *bench) addPairs(comparisons []comparison, ours contender, others []contender, byPlacement bool) error {
	for i, other := range others {
		p, err := b.measurePair(ours, other, byPlacement)
		if err != nil {
			return err
		}
		comparisons[i] = comparison{other.name, append(comparisons[i].pairs, p)}
	}
	return nil
}

// measurePair starts over if the placement has changed meanwhile. The figures have no say in that.
func (b *bench) measurePair(ours, other contender, byPlacement bool) (p pair, err error) {
	const tries = 20
	var seen []placement
	look := func() {
		if byPlacement && err == nil {
			p.placement, err = b.placement()
			seen = append(seen, p.placement)
		}
	}
	moved := func() bool { return slices.Contains(seen, near) && slices.Contains(seen, far) }
	for range tries {
		seen = seen[:0]
		if look(); err == nil {
			p.ours, err = ours.measure()
		}
		if look(); err == nil && !moved() {
			p.theirs, err = other.measure()
		}
		if look(); err != nil || !moved() {
			return p, err
		}
	}
	return p, fmt.Errorf("the processors were moved in each of %d tries", tries)
}

// format shows the peer that ours does worst against, and each reference.
func (r *row) format(comparisons []comparison) string {
	peers, shown := comparisons[:len(r.peers)], comparisons[len(r.peers):]
	if len(peers) > 0 {
		shown = append([]comparison{r.metric.bestPeer(peers)}, shown...)
	}
	first := shown[0]
	line := fmt.Sprintf("| %s | %s | ", r.name, r.metric.format(first.ours()))
	if first.name == "" {
		return line + fmt.Sprintf(" | (%s to %s) |", r.metric.number(slices.Min(first.ours())), r.metric.number(slices.Max(first.ours())))
	}
	var beside, ratios []string
	for _, c := range shown {
		each := c.ratios()
		beside = append(beside, c.name+": "+r.metric.format(c.theirs()))
		ratios = append(ratios, fmt.Sprintf("%.2f× (%.2f to %.2f)", median(each), slices.Min(each), slices.Max(each)))
	}
	line += strings.Join(beside, "; ") + " | " + strings.Join(ratios, "; ") + " |"
	if first.pairs[0].placement != "" {
		line += " " + first.in(near) + "; " + first.in(far) + " |"
	}
	return line
}

// bestPeer returns the comparison in which ours does worst.
func (m metric) bestPeer(peers []comparison) comparison {
	return slices.MinFunc(peers, func(a, b comparison) int { return m.compare(median(a.ratios()), median(b.ratios())) })
}

// compare orders two figures or two ratios, the worse one first.
func (m metric) compare(a, b float64) int {
	if m.lowerIsBetter {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

// in formats the median ratio of the pairs in one placement, and their number.
func (c comparison) in(where placement) string {
	c.pairs = slices.DeleteFunc(slices.Clone(c.pairs), func(p pair) bool { return p.placement != where })
	if len(c.pairs) == 0 {
		return "none"
	}
	return fmt.Sprintf("%.2f× (%d)", median(c.ratios()), len(c.pairs))
}

func (m metric) format(values []float64) string { return m.number(median(values)) + " " + m.unit }

// number has three digits, or more where that spares an exponent.
func (m metric) number(value float64) string {
	if value *= m.scale; value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
