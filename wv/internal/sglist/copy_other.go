//go:build !amd64 || race

package sglist

import "github.com/netdirect-go/netdirect/wv"

// The race detector does not look into assembly, so it gets these versions too.

func gather(dst *byte, size int, list *wv.SGE, offset int, mode Mode) {
	gatherInGo(dst, size, list, offset, mode)
}

func scatter(src *byte, size int, list *wv.SGE, offset int, mode Mode) {
	scatterInGo(src, size, list, offset, mode)
}
