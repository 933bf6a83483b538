package spin

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

const (
	// spinTime is a little more than sleeping and waking would cost the two sides.
	spinTime = 100 * time.Microsecond
	// However slow its polls, a Yielder then has its first yield before a spin gives up.
	pollsPerDeadlineCheck = 2 * pollsPerClockRead
	// A sleep up to this long, waking included, is one that a spin might have spared.
	shortSleep = 3 * spinTime
	// After spins have failed in a row, up to 2^maxFailures short sleeps come before the next.
	maxFailures = 7
)

// An Outcome is what one poll came to.
type Outcome uint8

// The outcomes.
const (
	Idle  Outcome = iota // it found no work
	Moved                // it did work, but the wait goes on
	Done                 // the wait is over
)

// A Budget decides how long a wait polls before it sleeps.
type Budget struct {
	failures cpu.Hint // spins in a row that did not pay
	skip     cpu.Hint // short sleeps that must come before the next spin
}

// Spin calls poll until it is Done, and reports whether it was. It gives up after
// spinTime without work, or at the first idle poll if spinning has lately not paid.
func (b *Budget) Spin(poll func() Outcome) bool {
	var deadline time.Duration
	for idle := 0; ; {
		switch poll() {
		case Done:
			if idle > 0 {
				b.judge(deadline == 0 || Now() < deadline+longYield)
			}
			return true
		case Moved:
			idle, deadline = 0, 0
		case Idle:
			idle++
			switch {
			case b.skip.Load() > 0:
				return false
			case idle%pollsPerDeadlineCheck != 0:
			case deadline == 0:
				deadline = Now() + spinTime
			case Now() > deadline:
				b.judge(false)
				return false
			}
		}
	}
}

// judge learns from a spin. One failure alone changes nothing, since every burst
// of traffic ends with one.
func (b *Budget) judge(paid bool) {
	if paid {
		b.failures.Store(0)
		return
	}
	failures := b.failures.Load()
	b.skip.Store(1<<failures - 1)
	b.failures.Store(min(failures+1, maxFailures))
}

// Slept tells how long the sleep after a Spin lasted.
func (b *Budget) Slept(duration time.Duration) {
	if duration <= shortSleep && b.skip.Load() > 0 {
		b.skip.Add(-1)
	}
}
