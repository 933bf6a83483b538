package iwarp

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/spin"
)

const (
	// replyLooks take about two round trips on loopback.
	replyLooks = 64
	// smallSize is the longest message of such a round trip.
	smallSize = 32 << 10
)

// A reply is a message that is expected soon, because the two sides have been taking
// turns with short ones. While one is due the link is Ready, so a poller reads without
// asking first, and a ping-pong of 8 B gains a tenth. That keeps the lock from posters,
// so it stops when it fails to pay.
// The lock guards all but looksLeft.
type reply struct {
	looksLeft cpu.Hint
	arrived   int // bytes since the last write
	backoff   spin.Backoff
}

func (r *reply) isDue() bool { return r.looksLeft.Load() > 0 }

// noteRead follows each read, also one that found nothing.
func (r *reply) noteRead(size int) {
	r.arrived += size
	switch {
	case !r.isDue():
	case size > 0:
		r.looksLeft.Store(0)
		r.backoff.Won()
	case r.looksLeft.Add(-1) == 0:
		r.backoff.Lost()
	}
}

func (r *reply) noteWrite(size int) {
	if r.isDue() {
		r.looksLeft.Store(0)
		r.backoff.Lost()
	} else if size <= smallSize && r.arrived > 0 && r.arrived <= smallSize && r.backoff.Allows() {
		r.looksLeft.Store(replyLooks)
	}
	r.arrived = 0
}
