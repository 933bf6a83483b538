package sharedmem

import (
	"cmp"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// move gives parts of a block new pages that no other process has mapped. This process may use
// the block meanwhile. A block moves only once, because it is never lent afterwards.
func (m *mapping) move(exposed []Extent) {
	for _, e := range union(exposed) {
		m.copyPages(e)
	}
}

// union returns the pages of some extents, in order and each once.
func union(extents []Extent) (joined []Extent) {
	slices.SortFunc(extents, func(a, b Extent) int { return cmp.Compare(a.Start, b.Start) })
	for _, e := range extents {
		e = e.wholePages()
		if last := len(joined) - 1; last >= 0 && e.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, e.End)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// copyPages replaces pages with private copies, and loses no concurrent store of this process.
// It makes the mapping copy-on-write in one step, and then forces the copy of every page.
func (m *mapping) copyPages(e Extent) {
	if m.remap(e, unix.MAP_PRIVATE|unix.MAP_NORESERVE) != nil {
		return
	}
	for offset := e.Start; offset < e.End; offset += pageSize {
		(*atomic.Uint32)(unsafe.Add(unsafe.Pointer(&m.pages[0]), offset)).Add(0)
	}
	m.discard(e)
}
