package shm

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// minTimedFragment is the size from which stores past the cache can pay.
	minTimedFragment = 8 << 10
	// Of so many such fragments, one is timed with each kind of store.
	timingInterval = 64
)

// A storeChoice picks the stores that fill a ring. An ordinary one must take its line
// back from the reader, which is fast if the two processors share a cache, and
// otherwise slower than a trip through memory. The system may move them at any time.
type storeChoice struct {
	fragments uint
	mode      sglist.Mode
	// The time for a MiB in the last two trials. The lower counts, since one may have been interrupted.
	cached, uncached [2]time.Duration
}

// fill copies the next bytes of m to a long fragment, and does not pass them.
func (c *storeChoice) fill(data []byte, m *soft.Message) {
	c.fragments++
	switch c.fragments % timingInterval {
	case 1:
		c.cached = [...]time.Duration{timeCopy(data, m, sglist.Local), c.cached[0]}
	case 2:
		c.uncached = [...]time.Duration{timeCopy(data, m, sglist.Uncached), c.uncached[0]}
		c.choose()
	default:
		sglist.Gather(data, m.SGList, m.Done, c.mode)
	}
}

// choose favours ordinary stores, because the others also slow the reader down.
func (c *storeChoice) choose() {
	c.mode = sglist.Local
	if cached := min(c.cached[0], c.cached[1]); 2*cached > 3*min(c.uncached[0], c.uncached[1]) {
		c.mode = sglist.Uncached
	}
}

func timeCopy(data []byte, m *soft.Message, mode sglist.Mode) time.Duration {
	start := spin.Now()
	sglist.Gather(data, m.SGList, m.Done, mode)
	return (spin.Now() - start) << 20 / time.Duration(len(data))
}
