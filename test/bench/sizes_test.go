//go:build linux

package main

import (
	"slices"
	"testing"
)

func TestSizesAreThePowersOfTwoAndOthersFromTheSeed(t *testing.T) {
	powers := drawSizes(0, 1)
	for i, size := range powers {
		if size != 1<<i || len(powers) != 23 {
			t.Fatalf("got %v, want the powers of two up to 4 MiB", powers)
		}
	}
	for seed := range uint64(100) {
		sizes := drawSizes(8, seed)
		union := slices.Compact(slices.Sorted(slices.Values(slices.Concat(sizes, powers))))
		if len(sizes) != 31 || !slices.Equal(sizes, union) || sizes[0] != 1 || sizes[30] != 4*mib {
			t.Errorf("seed %d: got %v, want the powers of two and 8 others between them, ascending", seed, sizes)
		}
		if !slices.Equal(sizes, drawSizes(8, seed)) || slices.Equal(sizes, drawSizes(8, seed+1)) {
			t.Errorf("seed %d does not determine the sizes", seed)
		}
	}
}

func TestDrawnSizesAreLogUniform(t *testing.T) {
	// Each range spans a factor of 16. Below them, many sizes are powers of two.
	edges := []int{64, kib, 16 * kib, 256 * kib, 4 * mib}
	counts := make([]int, len(edges))
	for seed := range uint64(5000) {
		for _, size := range drawSizes(1, seed) {
			if size&(size-1) != 0 {
				i, _ := slices.BinarySearch(edges, size)
				counts[i]++
			}
		}
	}
	if 10*slices.Max(counts[1:]) > 12*slices.Min(counts[1:]) {
		t.Errorf("the ranges between %v got %v sizes, want about equally many", edges, counts[1:])
	}
}

func TestAListOfSizesIsSortedAndChecked(t *testing.T) {
	if got, err := parseSizes("300,8,300"); !slices.Equal(got, []int{8, 300}) || err != nil {
		t.Errorf("got %v, %v; want [8 300]", got, err)
	}
	for _, list := range []string{"", "0", "8,", "-1", "4k"} {
		if _, err := parseSizes(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}
