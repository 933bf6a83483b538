package shm

import (
	"testing"

	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

func TestMessagesAreCutOnlyWhereThatLetsTheReaderStartEarly(t *testing.T) {
	for name, c := range map[string]struct {
		length, done  int
		unacked, want uint64
		mode          sglist.Mode
	}{
		"short":                     {length: 8191, want: maxFragment},
		"alone":                     {length: 19000, want: 4800},
		"alone, and half sent":      {length: 19000, done: 9600, unacked: 9728, want: 4800},
		"behind a header":           {length: 32 << 10, unacked: lineSize, want: 8 << 10},
		"in a stream":               {length: 32 << 10, unacked: 32 << 10, want: maxFragment},
		"long":                      {length: 1 << 20, want: maxFragment},
		"past the cache":            {length: 40000, mode: sglist.Uncached, want: 20032},
		"short, and past the cache": {length: 19000, mode: sglist.Uncached, want: maxFragment},
	} {
		l := link{stores: storeChoice{fragments: 2, mode: c.mode}}
		if got := l.fragmentSize(&writer{produced: c.unacked}, message{0, c.length, c.done}); got != c.want {
			t.Errorf("%s: fragments of up to %d bytes, want %d", name, got, c.want)
		}
	}
}
