package ndnet

import (
	"bytes"
	"os"
	"testing"
)

// A page that the system has taken back reads as zeros.
func TestDiscardPagesKeepsToItsMemory(t *testing.T) {
	page := os.Getpagesize()
	all := bytes.Repeat([]byte{1}, 16*page)
	const start = 100
	end := start + 8*page
	discardPages(all[start:end])
	if inside, outside := bytes.Count(all[start:end], []byte{0}), bytes.Count(all, []byte{0}); inside < 7*page || outside != inside {
		t.Errorf("%d bytes of 8 pages are gone, and %d beside them", inside, outside-inside)
	}
}
