package iwarp

import (
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
)

const (
	// Posts form a burst while each follows the last within about the time of a
	// system call, and nothing arrives.
	burstGap = 10 * time.Microsecond
	// The first posts of a burst leave at once. Holding the second of two would save nothing.
	promptPosts = 2
	// The held posts are sent once a post brings them to this size or age.
	maxHeldBytes = 256 << 10
	maxHeldTime  = 100 * time.Microsecond

	// If posts are still held this long after the last one, the program has turned to other
	// work, and holding them only added delay.
	lateTime = 500 * time.Microsecond
)

// The states of a burst, as a poller sees them.
const (
	noneHeld = iota
	growing  // a post was held since the last poll
	due
)

// A burst decides which posts are held, to share a system call with later ones. That makes a
// stream of 8 B Sends 25 times as fast. The next pass transmits the held posts. If the timer
// often has to send them, the burst holds fewer. The queue pair's lock guards all fields but
// state.
type burst struct {
	state     atomic.Int32
	counted   uint64        // the requests of all posts
	posts     int           // in this burst so far
	last      time.Duration // the time of the last post or transmission
	heldSince time.Duration // 0 if none is held
	heldBytes int
	backoff   spin.Backoff
}

// holds reports whether a post waits, given how many requests there have been, and the last.
// A chain is the program's own batch.
func (b *burst) holds(count uint64, last *wv.Request, clock func() time.Duration) bool {
	isChain := count > b.counted+1
	b.counted = count
	b.heldBytes += last.Length
	if b.posts++; b.posts == 1 { // A reply need not wait for the clock.
		return false
	}
	now := clock()
	if now-b.last > burstGap {
		b.posts = 1
	}
	if b.posts <= promptPosts || !b.backoff.Allows() || isChain || last.Window != nil || b.heldBytes >= maxHeldBytes {
		return false
	}
	if b.heldSince == 0 {
		b.heldSince = now
	} else if now-b.heldSince >= maxHeldTime {
		return false
	}
	b.last = now
	b.state.Store(growing)
	return true
}

// release is called before each transmission. It records whether the held posts were late.
func (b *burst) release(clock func() time.Duration) {
	if b.heldBytes = 0; b.heldSince == 0 {
		return
	}
	if clock()-b.last > lateTime {
		b.backoff.Lost()
	} else {
		b.backoff.Won()
	}
	b.state.Store(noneHeld)
	b.heldSince = 0
}

// isDue is for a poller, which leaves the held posts alone if there have been more
// since the last poll. It needs no lock.
func (b *burst) isDue() bool { return !b.state.CompareAndSwap(growing, due) }
