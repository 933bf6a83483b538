//go:build linux

package main

import (
	"math"
	"testing"
)

// pointAt has one pair with the given ratio.
func pointAt(size int, ratio float64) point {
	return point{size, comparison{"UCX", []pair{{ratio, 1, near}}}}
}

func TestGeometricMean(t *testing.T) {
	if got := geometricMean([]float64{0.5, 2, 27}); math.Abs(got-3) > 1e-9 {
		t.Errorf("got %v, want 3", got)
	}
}

func TestAVerdictNeedsEveryRatioWithinTheBound(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{latency.verdict(1.1, 0.5, 1.1), "≤ 1.1×: met"},
		{latency.verdict(1.1, 0.5, 1.101), "≤ 1.1×: **missed**"},
		{rate.verdict(3, 3, 40), "≥ 3×: met"},
		{rate.verdict(3, 40, 2.99), "≥ 3×: **missed**"},
		{latency.verdict(0, 1), ""},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}

func TestASummaryHasTheWorstSizeAndBothMeans(t *testing.T) {
	points := []point{pointAt(300, 2), pointAt(256*kib, 0.5), pointAt(mib, 0.125)}
	for _, test := range []struct {
		row    curveRow
		points []point
		want   string
	}{
		{
			curveRow{name: "time", metric: latency, bounds: bounds{1.6, 1.1, 0.7}}, points,
			"| time | 2.00× at 300 B | 0.50× | 1.00× | ≤ 1.6×: **missed** | ≤ 1.1×: met | ≤ 0.7×: **missed** |",
		},
		{
			curveRow{name: "rate", metric: rate, bounds: bounds{0.1, 0.9, 0.4}}, points,
			"| rate | 0.12× at 1 MiB | 0.50× | 1.00× | ≥ 0.1×: met | ≥ 0.9×: **missed** | ≥ 0.4×: met |",
		},
		{
			curveRow{name: "large", metric: latency, bounds: bounds{1.5, 0, 1}}, []point{pointAt(mib, 0.5)},
			"| large | 0.50× at 1 MiB | 0.50× |  | ≤ 1.5×: met |  | ≤ 1×: met |",
		},
	} {
		if got := (curve{&test.row, test.points}).summary(); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}
