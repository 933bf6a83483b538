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

// A reply predicts that a message will arrive soon, because the two sides have been taking
// turns with short messages. While one is expected, the link reports Ready, so a poller reads
// the socket without polling it first. An 8 B ping-pong gains a tenth. Reading holds the lock
// that posts need, so the prediction stops when it often fails. The lock guards all fields but
// looksLeft.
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
