//go:build windows && !386

package ndspi

import (
	"runtime"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// An sgeList is the ND2_SGE array of a queue's posts. One is enough, since no vendor retains it.
type sgeList struct {
	entries []ndabi.SGE
	pins    runtime.Pinner
}

func (l *sgeList) init(count int) {
	l.entries = make([]ndabi.SGE, count)
	pinSlice(&l.pins, l.entries)
}

// stage returns the two arguments for a request's memory. It leaves out empty
// SGEs, which some cards take for the largest there is.
func (l *sgeList) stage(request *wv.Request) (sges, count uintptr) {
	for _, sge := range request.SGList {
		if sge.Length > 0 {
			l.entries[count] = ndabi.SGE{Buffer: uintptr(sge.Address), BufferLength: sge.Length, MemoryRegionToken: nd.LocalToken(sge.Key)}
			count++
		}
	}
	return address(&l.entries[0]), count
}

func (l *sgeList) free() { l.pins.Unpin() }
