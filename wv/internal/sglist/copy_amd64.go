//go:build !race

package sglist

import (
	"golang.org/x/sys/cpu"

	"github.com/netdirect-go/netdirect/wv"
)

var hasAVX2 = cpu.X86.HasAVX2

// These take pointers for slices, because each word of an argument goes through the stack.

//go:noescape
func gather(dst *byte, size int, list *wv.SGE, mode Mode)

//go:noescape
func scatter(src *byte, size int, list *wv.SGE, mode Mode)
