// Package ports picks local ports for callers that do not name one.
package ports

import (
	"iter"
	"math/rand/v2"
)

// The dynamic ports of RFC 6335 are the DynamicCount from FirstDynamic up.
const (
	FirstDynamic = 49152
	DynamicCount = 1<<16 - FirstDynamic
)

// FirstUnprivileged is the lowest port that any user may take.
const FirstUnprivileged = 1024

// Candidates yields ports to try, in random order: first the given number of
// different dynamic ports, and then that of any ports that need no privilege.
//
//nolint:gosec // Chance only spreads the load.
func Candidates(dynamic, unprivileged int) iter.Seq[uint16] {
	return func(yield func(uint16) bool) {
		// DynamicCount is a power of two, so an odd stride visits every port once.
		start, stride := rand.IntN(DynamicCount), rand.IntN(DynamicCount)|1
		for i := range min(dynamic, DynamicCount) {
			if !yield(uint16(FirstDynamic + (start+i*stride)%DynamicCount)) {
				return
			}
		}
		for range unprivileged {
			if !yield(uint16(FirstUnprivileged + rand.IntN(1<<16-FirstUnprivileged))) {
				return
			}
		}
	}
}
