package ports

import (
	"slices"
	"testing"
)

func TestCandidatesAreEveryDynamicPortAndThenUnprivilegedOnes(t *testing.T) {
	const others = 1000
	all := slices.Collect(Candidates(DynamicCount, others))
	if len(all) != DynamicCount+others {
		t.Fatalf("%d candidates, want %d", len(all), DynamicCount+others)
	}
	for i, port := range slices.Sorted(slices.Values(all[:DynamicCount])) {
		if int(port) != FirstDynamic+i {
			t.Fatalf("the dynamic ports have %d in place of %d", port, FirstDynamic+i)
		}
	}
	if lowest := slices.Min(all[DynamicCount:]); lowest < 1024 || lowest >= FirstDynamic {
		t.Errorf("the lowest of the other ports is %d", lowest)
	}
}
