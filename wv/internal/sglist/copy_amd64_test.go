//go:build !race

package sglist

import "testing"

func TestCopiesWorkWithoutAVX2(t *testing.T) {
	defer func(had bool) { hasAVX2 = had }(hasAVX2)
	hasAVX2 = false
	checkCopies(t)
}
