//go:build linux

package main

import "testing"

func TestUCXFiguresComeFromItsMessageRate(t *testing.T) {
	const printed = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n1000,0.2,0.2,0.25,1,1,1,4000000\n"
	for m, want := range map[metric]float64{latency: 0.25, rate: 4e6, bandwidth: 32e6} {
		if got, err := ucxFigure(printed, load{metric: m, size: 8}); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", m.key, got, err, want)
		}
	}
}

func TestTheCountOfAUCXRunFollowsFromTheLastRun(t *testing.T) {
	for name, test := range map[string]struct {
		last       iterationTime
		size, want int
	}{
		"the first run":           {iterationTime{}, 10_000, 3000},
		"the same size":           {iterationTime{8, 1e-7}, 8, 600_000},
		"a larger small message":  {iterationTime{100, 9e-7}, 200, 60_000},
		"twice the large message": {iterationTime{mib, 3e-5}, 2 * mib, 1000},
		"a slow test":             {iterationTime{8, 1}, 8, 20},
	} {
		if got := test.last.countFor(test.size); got < test.want-1 || got > test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
