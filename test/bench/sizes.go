//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

const (
	largestSize = 4 * mib
	maxDrawn    = 1000
)

// drawSizes returns, in ascending order, each power of two up to largestSize and
// count other sizes. The logarithms of those are drawn uniformly.
func drawSizes(count int, seed uint64) (sizes []int) {
	for size := 1; size <= largestSize; size *= 2 {
		sizes = append(sizes, size)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for total := len(sizes) + count; len(sizes) < total; {
		if size := int(math.Pow(largestSize, random.Float64())); !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	slices.Sort(sizes)
	return sizes
}

// parseSizes returns the distinct sizes of a list, in ascending order.
func parseSizes(list string) (sizes []int, err error) {
	for word := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < 1 {
			return nil, fmt.Errorf("%q is not a positive number", word)
		}
		sizes = append(sizes, size)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes), nil
}
