//go:build !race

package sglist

import (
	"math"
	"testing"
)

func TestCopiesWorkWithoutAVX2(t *testing.T) {
	defer func(had bool) { hasAVX2 = had }(hasAVX2)
	hasAVX2 = false
	checkCopies(t)
}

func TestCopiesWorkWithAndWithoutStringInstructions(t *testing.T) {
	defer func(old int) { MinUnfetched = old }(MinUnfetched)
	for _, MinUnfetched = range []int{stringsPayFrom, math.MaxInt} {
		checkCopies(t)
	}
}
