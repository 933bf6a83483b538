//go:build linux

package main

import "testing"

func TestARowShowsTheBestPeerAndTheMedianOfPairedRatios(t *testing.T) {
	r := row{name: "work", metric: latency, peers: make([]contender, 2)}
	const want = "| work | 2 µs | fast: 2 µs; floor: 1 µs | 0.50× (0.25 to 2.00); 2.00× (2.00 to 2.00) | 0.38× (2); 2.00× (1) |"
	if got := r.format([]comparison{
		{"slow", []pair{{1, 9, near}}},
		{"fast", []pair{{1, 2, near}, {4, 2, far}, {2, 8, near}}},
		{"floor", []pair{{2, 1, far}}},
	}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestARangeOfLargeFiguresHasNoExponent(t *testing.T) {
	r := row{name: "work", metric: instructions}
	const want = "| work | 1262  |  | (1260 to 1264) |"
	if got := r.format([]comparison{{pairs: []pair{{ours: 1260}, {ours: 1264}}}}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
