//go:build !race

package cpu

import (
	"golang.org/x/sys/cpu"

	"github.com/netdirect-go/netdirect/nd"
)

var hasAVX2 = cpu.X86.HasAVX2

// Gather fills dst with the bytes of sges from offset on, of which there must be
// enough. Whoever sees the last byte of dst sees all before it.
//
//go:noescape
func Gather(dst []byte, sges []nd.SGE, offset int, mode CopyMode)

// Scatter is Gather in the other direction.
//
//go:noescape
func Scatter(src []byte, sges []nd.SGE, offset int, mode CopyMode)

// WillWrite starts to take whole lines, at least one, away from the other processors.
//
//go:noescape
func WillWrite(lines []byte)

// WillRead starts to fetch whole lines, at least one.
//
//go:noescape
func WillRead(lines []byte)

// Pause idles for some 20 ns, between two looks at a line.
func Pause()
