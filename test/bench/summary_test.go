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

func TestASummaryHasTheWorstSizeAndBothMeans(t *testing.T) {
	points := []point{pointAt(300, 2), pointAt(256*kib, 0.5), pointAt(mib, 0.125)}
	for _, test := range []struct {
		row    curveRow
		points []point
		want   string
	}{
		{
			curveRow{name: "time", metric: latency}, points,
			"| time | 2.00× at 300 B | 0.50× | 1.00× |",
		},
		{
			curveRow{name: "rate", metric: rate}, points,
			"| rate | 0.12× at 1 MiB | 0.50× | 1.00× |",
		},
		{
			curveRow{name: "large", metric: latency}, []point{pointAt(mib, 0.5)},
			"| large | 0.50× at 1 MiB | 0.50× | none |",
		},
	} {
		if got := (curve{&test.row, test.points}).summary(); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}
