//go:build linux

package main

import "testing"

func TestARowShowsTheBestPeerAndTheMedianOfPairedRatios(t *testing.T) {
	ours := series{"ours", []float64{1, 4, 2}}
	others := []series{{"slow", []float64{9, 9, 9}}, {"fast", []float64{2, 2, 8}}, {"floor", []float64{1, 1, 1}}}
	r := row{name: "work", metric: latency, peers: make([]contender, 2)}
	const want = "| work | 2 µs | fast: 2 µs; floor: 1 µs | 0.50× (0.25 to 2.00); 2.00× (1.00 to 4.00) |"
	if got := r.format(ours, others); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestUCXFiguresComeFromItsMessageRate(t *testing.T) {
	const printed = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n1000,0.2,0.2,0.25,1,1,1,4000000\n"
	for m, want := range map[metric]float64{latency: 0.25, rate: 4e6, bandwidth: 32e6} {
		if got, err := ucxFigure(printed, load{metric: m, size: 8}); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", m.key, got, err, want)
		}
	}
}
