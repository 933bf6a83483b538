package sharedmem

import (
	"bytes"
	"os"
	"sync/atomic"
	"testing"
)

func newMapping(t *testing.T, size int) *mapping {
	m := new(mapping)
	if _, err := m.create(size); err != nil || !m.shared {
		t.Fatalf("got %v, want a shared mapping", err)
	}
	t.Cleanup(func() {
		if err := m.destroy(); err != nil || replacedHoles.Load() != 0 {
			t.Errorf("got %v, and %d holes are still counted", err, replacedHoles.Load())
		}
	})
	return m
}

func TestExtentsThatOverlapKeepTheirContents(t *testing.T) {
	m := newMapping(t, 8*pageSize+1)
	want := bytes.Repeat([]byte{7}, len(m.pages))
	copy(m.pages, want)
	m.move([]Extent{{2*pageSize + 9, 5 * pageSize}, {8 * pageSize, 8*pageSize + 1}, {1, 2*pageSize + 1}, {3 * pageSize, 4 * pageSize}})
	if !bytes.Equal(m.pages, want) {
		t.Fatal("the contents have changed")
	}
}

func TestAStoreJustBeforeAHoleIsReplacedIsKept(t *testing.T) {
	m := newMapping(t, minHole+3)
	m.pages[5], m.pages[minHole+2] = 1, 2
	if !m.replace(m.whole()) || m.pages[5] != 1 || m.pages[minHole+2] != 2 {
		t.Fatalf("got %d and %d, want 1 and 2", m.pages[5], m.pages[minHole+2])
	}

	var word atomic.Uint32
	word.Store(0x00330044)
	if fillZeroBytes(&word, 0x11220000); word.Load() != 0x11330044 {
		t.Fatalf("got %#x, want the newer bytes over the older", word.Load())
	}
}

func TestScatteredPagesCannotExhaustTheMappings(t *testing.T) {
	count := func() int {
		maps, err := os.ReadFile("/proc/self/maps")
		if err != nil {
			t.Fatal(err)
		}
		return bytes.Count(maps, []byte("\n"))
	}
	const holes = maxHoles/2 + 200
	stride := minHole + pageSize
	m, before := newMapping(t, holes*stride), count()
	for i := range holes {
		m.pages[i*stride] = byte(i)
	}
	m.move([]Extent{{0, len(m.pages)}})
	for i := range holes {
		if m.pages[i*stride] != byte(i) {
			t.Fatalf("page %d has changed", i)
		}
	}
	if added := count() - before; added > maxHoles+100 {
		t.Fatalf("the move has added %d mappings, want about %d", added, maxHoles)
	}
}
