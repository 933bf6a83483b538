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
	// A spin that fails uses as much CPU as so many that pay save. So short bursts do not keep a wait spinning.
	failureCost = 4
	// After spins have failed, up to 2^maxFailures short sleeps come before the next.
	maxFailures = 7
	// A goroutine whose waits all end at their first poll would otherwise never make way.
	waitsPerLook = 32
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
	waits cpu.Hint
	loss  cpu.Hint // the cost of the spins that did not pay, less 1 for each that did since
	skip  cpu.Hint // short sleeps that must come before the next spin
}

// Allows reports whether a wait that begins now may spin.
func (b *Budget) Allows() bool {
	load := loadAt(Now())
	return load == shared || load != crowded && b.skip.Load() == 0
}

// Spin calls poll until it is Done, and reports whether it was. It gives up after spinTime
// without work, or at the first idle poll unless the budget Allows more. If a few other
// goroutines want its processor, it takes turns with them.
func (b *Budget) Spin(poll func() Outcome) bool {
	var deadline time.Duration
	takesTurns := false
	if b.waits.Add(1)%waitsPerLook == 0 && isNetpollDue(Now()) {
		yieldProcessor()
	}
	for idle := 0; ; {
		outcome := poll()
		if takesTurns && outcome != Idle {
			fruitfulTurns.Add(1)
		}
		switch outcome {
		case Done:
			if idle > 0 {
				b.judge(idle < pollsPerDeadlineCheck || Now() < deadline+longYield)
			}
			return true
		case Moved:
			idle = 0
			continue
		case Idle:
			idle++
		}
		if idle > 1 && !takesTurns && idle%pollsPerDeadlineCheck != 0 {
			continue
		}
		now := Now()
		if idle == 1 {
			deadline = now + spinTime
		}
		load := loadAt(now)
		takesTurns = load == shared
		switch {
		case b.skip.Load() > 0 && !takesTurns:
			return false
		case now > deadline && (idle > pollsPerDeadlineCheck || takesTurns):
			b.judge(false)
			return false
		case load == crowded:
			return false
		case takesTurns:
			Yield()
		case isNetpollDue(now):
			yieldProcessor()
		}
	}
}

// IsContended reports whether goroutines are waiting for a processor.
func IsContended() bool { return loadAt(Now()) >= shared }

// HasIdleProcessor reports whether Go has one.
func HasIdleProcessor() bool { return loadAt(Now()) == spare }

// Insist is Spin that keeps its processor from other goroutines, for about as long as a peer
// takes to wake. It is for work that would otherwise wait for their time slices over and over.
func Insist(poll func() Outcome) bool {
	for deadline := Now() + shortSleep; poll() != Done; yieldThread() {
		if Now() > deadline {
			return poll() == Done // The peer may have needed this core.
		}
	}
	return true
}

// Linger is Spin for a goroutine that polls on behalf of others, which it has just woken. It
// reports whether poll has found more work.
func (b *Budget) Linger(poll func() (moved bool)) bool {
	if b.skip.Load() > 0 {
		return false
	}
	yieldProcessor()
	for start, yielded := Now(), Now(); !poll(); {
		switch now := Now(); {
		case now > start+spinTime:
			b.judge(false)
			return false
		case now > yielded+yieldInterval:
			Yield()
			yielded = now
		default:
			yieldThread()
		}
	}
	b.judge(true)
	return true
}

// judge learns from a spin. One failure alone changes nothing, since every burst
// of traffic ends with one.
func (b *Budget) judge(paid bool) {
	loss := b.loss.Load()
	if paid {
		b.loss.Store(max(loss-1, 0))
		return
	}
	b.skip.Store(1<<(loss/failureCost) - 1)
	b.loss.Store(min(loss+failureCost, maxFailures*failureCost))
}

// Slept tells how long the sleep after a Spin lasted.
func (b *Budget) Slept(duration time.Duration) {
	if skip := b.skip.Load(); duration <= shortSleep && skip > 0 {
		b.skip.Store(skip - 1)
	}
}
