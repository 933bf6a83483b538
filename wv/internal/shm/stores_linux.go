package shm

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

const (
	// minTimedMessage is the size from which stores past the cache can pay.
	minTimedMessage = 8 << 10
	// Of so many fragments of such messages, one is timed with each kind of store.
	timingInterval = 256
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

// mayBypassCache reports whether the next fragment must be cut to suit stores past the cache.
func (c *storeChoice) mayBypassCache() bool {
	return c.mode == sglist.Uncached || c.fragments%timingInterval < 2
}

// fill copies the next bytes of a long message to a fragment, and does not pass them.
func (c *storeChoice) fill(data []byte, list []wv.SGE, mode sglist.Mode) {
	if len(data) < minTimedMessage && c.mayBypassCache() { // what the ring's end or the message has left
		sglist.Gather(data, list, mode)
		return
	}
	switch c.fragments % timingInterval {
	case 0:
		c.cached = [...]time.Duration{timeCopy(data, list, mode), c.cached[0]}
	case 1:
		c.uncached = [...]time.Duration{timeCopy(data, list, mode|sglist.Uncached), c.uncached[0]}
		c.choose()
	default:
		sglist.Gather(data, list, mode|c.mode)
	}
	c.fragments++
}

// choose favours ordinary stores, because the others also slow the reader down.
func (c *storeChoice) choose() {
	c.mode = 0
	if cached := min(c.cached[0], c.cached[1]); 2*cached > 3*min(c.uncached[0], c.uncached[1]) {
		c.mode = sglist.Uncached
	}
}

func timeCopy(data []byte, list []wv.SGE, mode sglist.Mode) time.Duration {
	start := spin.Now()
	sglist.Gather(data, list, mode)
	return (spin.Now() - start) << 20 / time.Duration(len(data))
}
