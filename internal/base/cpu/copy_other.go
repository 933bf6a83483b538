//go:build !amd64 || race

package cpu

import "github.com/netdirect-go/netdirect/nd"

// The race detector does not look into assembly, so it gets these versions too.

// Gather fills dst with the bytes of sges from offset on, of which there must be
// enough. Whoever sees the last byte of dst sees all before it.
func Gather(dst []byte, sges []nd.SGE, offset int, mode CopyMode) {
	gatherInGo(dst, sges, offset, mode)
}

// Scatter is Gather in the other direction.
func Scatter(src []byte, sges []nd.SGE, offset int, mode CopyMode) {
	scatterInGo(src, sges, offset, mode)
}

// WillWrite is a hint that this build does without.
func WillWrite([]byte) {}

// WillRead is another.
func WillRead([]byte) {}

// Pause does nothing here.
func Pause() {}
