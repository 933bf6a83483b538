package spin

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

const (
	pollsPerClockRead = 32
	// A peer on another core usually answers sooner than this.
	yieldInterval = 20 * time.Microsecond
	// Work that turns up within this many polls after a yield is put down to it.
	pollsAfterYield = 16
	// While yields bring work, each of the first so many empty polls in a row yields.
	eagerPolls = 8
	// After at most this many such waits, one spins again, to see if that is still so.
	maxEagerWaits = 1024
	// A yield that lasts this long has served an unrelated program, for a whole time slice.
	longYield = time.Millisecond
	// Polls form a loop if the time from one to the next is at most that of loopPolls, plus
	// loopSlack. A program that takes longer computes between them.
	loopPolls = 4
	loopSlack = 200 * time.Nanosecond
)

// A Yielder gives the processor to other goroutines and processes while polls find
// no work: now and then as a rule, and at once if work has lately come only that way.
type Yielder struct {
	empty      cpu.Hint // polls in a row that found no work
	nextLook   cpu.Hint // the value of empty that calls for a decision; 0 once work is found
	yieldedAt  cpu.Hint // the value of empty at the last short yield, or 0
	since      cpu.Hint // the time from which the next yield counts, or 0
	sincePolls cpu.Hint // the value of empty then
	eager      cpu.Hint // waits that are still to yield at once
	granted    cpu.Hint // how many there were at first
}

// FoundWork counts a poll that found work. It leaves the learning to the next wait,
// which has time for that.
func (y *Yielder) FoundWork() { y.nextLook.Store(0) }

// FoundNone counts a poll that found no work, and reports whether to call Decide.
func (y *Yielder) FoundNone() bool { return y.empty.Add(1) >= y.nextLook.Load() }

// yield is replaced in tests.
var yield = yieldAndTime

// Decide may yield. It may also call poll, to learn how long one takes, and then does not
// yield if that has found work.
func (y *Yielder) Decide(poll func() (moved bool)) {
	if y.nextLook.Load() == 0 {
		y.beginWait()
	}
	empty := y.empty.Load()
	isEager := empty <= eagerPolls && y.eager.Load() > 0
	if isEager {
		y.nextLook.Store(empty + 1)
	} else {
		y.nextLook.Store(empty + pollsPerClockRead)
	}
	switch {
	case isEager:
	case empty == 1:
		return
	case y.since.Load() == 0:
		y.since.Store(int64(Now()))
		y.sincePolls.Store(empty)
		return
	default:
		elapsed := Now() - time.Duration(y.since.Load())
		if elapsed < yieldInterval {
			return
		}
		if y.since.Store(0); !isIdleLoop(elapsed/time.Duration(max(empty-y.sincePolls.Load(), 1)), poll) {
			return
		}
	}
	if yield() >= longYield {
		empty = 0
	}
	y.yieldedAt.Store(empty)
}

func isIdleLoop(period time.Duration, poll func() bool) bool {
	if period <= loopSlack {
		return true
	}
	start := Now()
	return !poll() && period <= loopPolls*(Now()-start)+loopSlack
}

// beginWait learns from how the work came that ended the last wait.
func (y *Yielder) beginWait() {
	yieldedAt := y.yieldedAt.Load()
	switch {
	case yieldedAt == 0 || y.empty.Load()-yieldedAt > pollsAfterYield:
		y.eager.Store(0)
		y.granted.Store(0)
	case y.eager.Load() > 0:
		y.eager.Add(-1)
	default:
		y.granted.Store(min(4*y.granted.Load()+4, maxEagerWaits))
		y.eager.Store(y.granted.Load())
	}
	y.empty.Store(1)
	y.yieldedAt.Store(0)
	y.since.Store(0)
}

func yieldAndTime() time.Duration {
	start := Now()
	Yield()
	return Now() - start
}
