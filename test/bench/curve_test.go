//go:build linux

package main

import "testing"

func TestOnlyAClearlySlowerPeerIsDropped(t *testing.T) {
	runs := map[string]int{}
	fixed := func(name string, figure float64) contender {
		return contender{name, func() (float64, error) {
			runs[name]++
			return figure, nil
		}}
	}
	b := bench{pairs: 5}
	best, err := b.compareWithBest(&curveRow{metric: rate, oneCore: true}, fixed("ours", 1),
		[]contender{fixed("slow", 5), fixed("close", 9), fixed("fast", 10)})
	if err != nil || best.name != "fast" || len(best.pairs) != 5 || runs["slow"] != 1 || runs["close"] != 5 {
		t.Errorf("got %v, %v after the runs %v; want 5 pairs with fast and close, and 1 with slow", best, err, runs)
	}
}

func TestPeersAreComparedOnlyWithinAPlacement(t *testing.T) {
	if !latency.clearlySlower(pair{1, 4, near}, pair{1, 1, near}) || latency.clearlySlower(pair{1, 4, far}, pair{1, 1, near}) {
		t.Error("four times the latency must count within one placement, and only there")
	}
}
