package shm

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

const (
	// Stores past the cache end in a fence, which takes about a microsecond. They can pay from this size on.
	minUncached = 8 << 10
	// Of so many such fragments, one is timed with each kind of store.
	trialInterval = 256
	// memoryTime is about the least that a MiB needs to go through memory from one core to another.
	memoryTime = 80 * time.Microsecond
)

// A storeChoice picks the stores that fill a ring. An ordinary one must take its line back from the
// reader. That is fast if the two cores share a cache, and otherwise may be slower than a trip through
// memory. Between the dies of a Zen 3, Sends from 16 KiB on are twice as fast past the cache.
// The system may move the processes at any time, so the choice is made again and again.
type storeChoice struct {
	fragments  uint
	isUncached bool
	// The time for a MiB in the last two trials. The lower counts, since one may have been interrupted.
	cached, uncached [2]time.Duration
}

// mayBypassCache reports whether the next fragment must be long enough for stores past the cache.
func (c *storeChoice) mayBypassCache() bool { return c.isUncached || c.fragments%trialInterval < 2 }

// fill copies the first bytes of list to a fragment. Left is how many the message still has.
func (c *storeChoice) fill(fragment []byte, list []wv.SGE, left int, mode sglist.Mode) {
	if mode |= sglist.CachedElsewhere; left < minUncached || len(fragment) < minUncached && c.mayBypassCache() {
		sglist.Gather(fragment, list, mode)
		return
	}
	switch turn := c.fragments % trialInterval; {
	case turn == 0:
		c.cached = [...]time.Duration{timeGather(fragment, list, mode), c.cached[0]}
	case turn == 1:
		c.uncached = [...]time.Duration{timeGather(fragment, list, mode|sglist.Uncached), c.uncached[0]}
		c.choose()
	case c.isUncached:
		sglist.Gather(fragment, list, mode|sglist.Uncached)
	default:
		sglist.Gather(fragment, list, mode)
	}
	c.fragments++
}

// choose favours ordinary stores, because the others also slow the reader down.
func (c *storeChoice) choose() {
	cached, uncached := min(c.cached[0], c.cached[1]), min(c.uncached[0], c.uncached[1])
	c.isUncached = cached > memoryTime && 2*cached > 3*uncached
}

func timeGather(fragment []byte, list []wv.SGE, mode sglist.Mode) time.Duration {
	start := spin.Now()
	sglist.Gather(fragment, list, mode)
	return (spin.Now() - start) << 20 / time.Duration(len(fragment))
}
