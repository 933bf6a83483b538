package main

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestOnlyAWholeRecordOfTheRightVersionDecodes(t *testing.T) {
	first, second := entry{"key", strings.Repeat("a", maxEntrySize-3)}, entry{"key", strings.Repeat("b", maxEntrySize-3)}
	older, newer := make([]byte, recordSize), make([]byte, recordSize)
	first.encode(older, 1)
	second.encode(newer, 3)
	if got, ok := decode(older, 1); !ok || got != first {
		t.Fatalf("got %v, %v", got, ok)
	}
	for cut := range recordSize + 1 {
		for _, torn := range [][]byte{slices.Concat(older[:cut], newer[cut:]), slices.Concat(newer[:cut], older[cut:])} {
			if got, ok := decode(torn, 1); ok && !bytes.Equal(torn, older) {
				t.Fatalf("a record torn at byte %d decodes as %v", cut, got)
			}
		}
	}
}

func TestVersionsAlternateBetweenRecordsAndSkipZero(t *testing.T) {
	for _, v := range []version{0, 1, math.MaxUint32 - 1, math.MaxUint32} {
		if next := v.next(); next == 0 || slot(0).recordOffset(next) == slot(0).recordOffset(v) {
			t.Errorf("version %d follows %d", next, v)
		}
	}
}
