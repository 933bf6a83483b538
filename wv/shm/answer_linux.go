package shm

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

const (
	// answerLooks take about a microsecond.
	answerLooks = 48
	// After a wait in vain, this many answers are not waited for.
	answersSkipped = 32
)

// An answer is a small message that is expected very soon, because messages have
// been going to and fro in turn. While it is due the link is Ready, so a poller
// waits for it with the lock taken and the Receive checked. That keeps the lock
// from posters, so it stops when it fails to pay. The lock guards all but isDue.
type answer struct {
	due     cpu.Hint
	skipped int
}

func (a *answer) isDue() bool { return a.due.Load() != 0 }
func (a *answer) forget()     { a.due.Store(0) }

func (a *answer) expect() {
	if a.skipped > 0 {
		a.skipped--
	} else {
		a.due.Store(1)
	}
}

// await reports whether the next slot has come.
func (a *answer) await(r *receiver) bool {
	a.forget()
	count, ring, cut := r.consumed, &r.ring[r.consumed%slotCount], r.shortcut
	for range answerLooks {
		if cut.follows(count) || ring.load().follows(count) {
			return true
		}
		cpu.Pause() // each look may take the line from its writer
	}
	a.skipped = answersSkipped
	return false
}
