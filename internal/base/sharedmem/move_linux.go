package sharedmem

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A move gives parts of a block pages that no other process has, while this one may be
// using them. Pages in use are copied. Holes, which nobody has touched, would be
// committed by that, so the large ones are replaced with fresh memory instead.

const (
	// copyStep is how much memory exists twice during a move.
	copyStep = 2 << 20

	minHole = 64 << 10
	// Each replaced hole takes up to two of the process's 65,530 mappings. A block gets
	// half of what is left of maxHoles, and never less than fewHoles.
	maxHoles, fewHoles = 4096, 16
	// quietTime is how long a hole must stay untouched before it is replaced.
	quietTime = time.Millisecond
)

var replacedHoles atomic.Int64

// move is done once, since it ends the lending.
func (m *mapping) move(exposed []Extent) {
	m.shared = false
	for _, e := range union(exposed) {
		if e.size() > copyStep {
			for _, hole := range m.replaceHoles(e) {
				m.copyPages(Extent{e.Start, hole.Start})
				e.Start = hole.End
			}
		}
		m.copyPages(e)
	}
}

func byStart(a, b Extent) int { return cmp.Compare(a.Start, b.Start) }

// union returns the pages of some extents, in order and each once.
func union(extents []Extent) (joined []Extent) {
	slices.SortFunc(extents, byStart)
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

func (m *mapping) word(offset int) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Add(unsafe.Pointer(&m.pages[0]), offset))
}

// copyPages loses no store that this process makes meanwhile: the mapping turns
// copy-on-write in one step, and then every page is made to copy.
func (m *mapping) copyPages(e Extent) {
	if e.size() == 0 || m.remap(e, m.fd, unix.MAP_PRIVATE|unix.MAP_NORESERVE) != nil {
		return
	}
	for e.size() > 0 {
		step := Extent{e.Start, e.Start + min(copyStep, e.size())}
		for ; e.Start < step.End; e.Start += pageSize {
			m.word(e.Start).Add(0)
		}
		m.discard(step)
	}
}

// replaceHoles returns, in order, the holes within e that it has replaced. It keeps away from
// where the program is at work: a hole that gets touched is tried again in smaller parts.
func (m *mapping) replaceHoles(e Extent) (replaced []Extent) {
	allowed := max(fewHoles, (maxHoles-int(replacedHoles.Load()))/2)
	for holes := m.holesIn(e); len(holes) > 0 && len(replaced) < allowed; {
		slices.SortFunc(holes, func(a, b Extent) int { return cmp.Compare(b.size(), a.size()) })
		time.Sleep(quietTime)
		var parts []Extent
		for _, hole := range holes[:min(len(holes), allowed-len(replaced))] {
			if m.seek(hole, unix.SEEK_DATA) < hole.End {
				half := (hole.Start + hole.size()/2) &^ (pageSize - 1)
				parts = slices.Concat(parts, m.holesIn(Extent{hole.Start, half}), m.holesIn(Extent{half, hole.End}))
			} else if m.replace(hole) {
				replaced = append(replaced, hole)
			}
		}
		holes = parts
	}
	m.holes += len(replaced)
	replacedHoles.Add(int64(len(replaced)))
	slices.SortFunc(replaced, byStart)
	return replaced
}

// seek returns the first page within e that has data, or is a hole, or else e's end.
func (m *mapping) seek(e Extent, what int) int {
	offset, err := unix.Seek(m.fd, int64(e.Start), what)
	if err != nil || int(offset) >= min(e.End, len(m.pages)) {
		return e.End
	}
	return int(offset)
}

// holesIn returns the holes that are worth replacing.
func (m *mapping) holesIn(e Extent) (holes []Extent) {
	for e.size() >= minHole {
		e.Start = m.seek(e, unix.SEEK_HOLE)
		hole := Extent{e.Start, m.seek(e, unix.SEEK_DATA)}
		if hole.size() >= minHole {
			holes = append(holes, hole)
		}
		e.Start = hole.End + pageSize
	}
	return holes
}

// replace puts fresh memory in the place of a hole. A store that came since the last look at
// the hole is in the file, and is carried over.
func (m *mapping) replace(hole Extent) bool {
	if m.remap(hole, -1, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE) != nil {
		return false
	}
	for at := m.seek(hole, unix.SEEK_DATA); at < hole.End; at = m.seek(Extent{at + pageSize, hole.End}, unix.SEEK_DATA) {
		late := make([]byte, pageSize)
		_, _ = unix.Pread(m.fd, late, int64(at)) // what it does not read stays zero
		for i := 0; i < pageSize; i += 4 {
			fillZeroBytes(m.word(at+i), binary.NativeEndian.Uint32(late[i:]))
		}
		m.discard(Extent{at, at + pageSize})
	}
	return true
}

// fillZeroBytes takes from older each byte that has not been set in word since.
func fillZeroBytes(word *atomic.Uint32, older uint32) {
	for older != 0 {
		newer := word.Load()
		for mask := uint32(0xff); mask != 0; mask <<= 8 {
			if newer&mask != 0 {
				older &^= mask
			}
		}
		if word.CompareAndSwap(newer, newer|older) {
			return
		}
	}
}
