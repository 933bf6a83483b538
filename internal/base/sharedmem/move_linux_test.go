package sharedmem

import (
	"bytes"
	"testing"
)

func newMapping(t *testing.T, size int) *mapping {
	m := new(mapping)
	if _, err := m.create(size); err != nil || m.fd < 0 {
		t.Fatalf("got %v, want a shared mapping", err)
	}
	t.Cleanup(func() {
		if err := m.destroy(); err != nil {
			t.Error(err)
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
