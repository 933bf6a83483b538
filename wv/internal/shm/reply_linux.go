package shm

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/spin"
)

// replyLooks take about a microsecond.
const replyLooks = 48

// A reply is a message that is expected very soon, because the two sides have been
// taking turns. While one is due the link is Ready, so a poller waits for it with
// the lock taken. That keeps the lock from posters, so it stops when it fails to pay.
// The lock guards all but due.
type reply struct {
	due        cpu.Hint
	takesTurns bool // the last acknowledgement came in a record
	backoff    spin.Backoff
}

func (r *reply) isDue() bool { return r.due.Load() != 0 }

func (r *reply) expect() {
	if r.backoff.Allows() {
		r.due.Store(1)
	}
}

// await returns once from has a record, or after a short while.
func (r *reply) await(from *reader) {
	position := uint64(from.position.Load())
	next, first, size := from.ring.at(position), &from.ring[position%ringSize], likelySize(from.lastSize)
	r.due.Store(0)
	for range replyLooks {
		cpu.WillRead(first, size)
		if next.load().isAt(position) {
			r.backoff.Won()
			return
		}
		cpu.Pause() // each look may take the lines from their writer
	}
	r.backoff.Lost()
}
