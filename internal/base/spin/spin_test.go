package spin

import (
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	loadAt = func(time.Duration) load { return spare }
	m.Run()
}

// compute takes at least so long.
func compute(duration time.Duration) {
	for end := Now() + duration; Now() < end; { //nolint:revive // spins
	}
}

// findNone counts an empty poll in a loop of nothing else.
func findNone(y *Yielder) {
	if y.FoundNone() {
		y.Decide(func() bool {
			compute(time.Millisecond) // however slow this machine, the loop took no longer
			return false
		})
	}
}

func TestAProgramThatComputesBetweenPollsDoesNotYield(t *testing.T) {
	const steps, stepTime = 4000, 50 * time.Microsecond
	var y Yielder
	yields := 0
	yield = func() time.Duration {
		yields++
		return longYield
	}
	for range steps {
		if compute(stepTime); y.FoundNone() {
			y.Decide(func() bool { return false })
		}
	}
	if chances := steps / pollsPerClockRead / 2; yields > chances/4 { // The poll that is timed may be preempted.
		t.Fatalf("it yielded at %d of %d chances", yields, chances)
	}
}

func TestAWaitDoesNotSpinWhileGoroutinesLackAProcessor(t *testing.T) {
	defer func(old func(time.Duration) load) { loadAt = old }(loadAt)
	loadAt = func(time.Duration) load { return crowded }
	var b Budget
	if spins(&b) || b.Allows() {
		t.Error("it spun")
	}
	polls := 0
	Insist(func() Outcome {
		polls++
		return Idle
	})
	if polls == 1 {
		t.Error("Insist did not spin")
	}
}

// waitForYield finds work only after a yield, which lasts as long as given,
// and returns how many empty polls that took.
func waitForYield(y *Yielder, lasts time.Duration) (polls int) {
	yielded := false
	yield = func() time.Duration {
		yielded = true
		return lasts
	}
	for ; !yielded; polls++ {
		findNone(y)
	}
	y.FoundWork()
	return polls
}

func TestAPollerYieldsAtOnceWhileOnlyThatBringsWork(t *testing.T) {
	const waits = 10 * maxEagerWaits
	var y Yielder
	spun := 0
	for range waits {
		if waitForYield(&y, time.Microsecond) > 1 {
			spun++
		}
	}
	if spun < 2 || spun > waits/100 {
		t.Fatalf("%d of %d waits spun first, want a few, to see whether the peer still shares the core", spun, waits)
	}
}

func TestAPollerSpinsAgainOnceWorkComesWithoutAYield(t *testing.T) {
	var y Yielder
	waitForYield(&y, time.Microsecond)
	for range eagerPolls + pollsAfterYield + 1 {
		findNone(&y)
	}
	y.FoundWork()
	if polls := waitForYield(&y, 0); polls == 1 {
		t.Fatal("it yielded at its first poll")
	}
}

func TestYieldsThatServeAnotherProgramAreNotHurried(t *testing.T) {
	var y Yielder
	for range 3 {
		if polls := waitForYield(&y, longYield); polls == 1 {
			t.Fatal("it yielded at its first poll")
		}
	}
}

// spins reports whether a wait in vain polls more than once.
func spins(b *Budget) bool {
	polls := 0
	b.Spin(func() Outcome {
		polls++
		return Idle
	})
	return polls > 1
}

func TestSpinningStopsWhenItFailsAndResumesWhenSleepsAreShort(t *testing.T) {
	var b Budget
	for i, want := range []bool{true, true, false} {
		if spins(&b) != want {
			t.Fatalf("wait %d: spinning is %v", i, !want)
		}
		b.Slept(time.Second)
	}
	b.Slept(shortSleep)
	if !spins(&b) {
		t.Fatal("no spin followed a short sleep")
	}
}

func TestSpinsAreRareUnlessBurstsAreLong(t *testing.T) {
	const waits = 10_000
	for burst, isRare := range map[int]bool{2: true, 4: true, 6: false, 100: false} {
		var b Budget
		spins := 0
		for range waits {
			if b.Allows() {
				spins++
				b.judge(spins%burst != 0)
			}
			b.Slept(shortSleep)
		}
		if isRare && spins > waits/10 || !isRare && spins < waits {
			t.Errorf("%d of %d waits spun, when one spin in %d failed", spins, waits, burst)
		}
	}
}

func TestASpinYieldsBeforeItGivesUpHoweverSlowItsPolls(t *testing.T) {
	for _, pollTime := range []time.Duration{2 * time.Microsecond, 20 * time.Microsecond, 2 * spinTime} {
		var b Budget
		var y Yielder
		outcome := Idle
		yield = func() time.Duration {
			outcome = Done
			return 0
		}
		if !b.Spin(func() Outcome {
			found := outcome
			compute(pollTime)
			findNone(&y)
			return found
		}) {
			t.Errorf("with polls of %v, it never let a peer on the same core run", pollTime)
		}
	}
}

func TestASpinGoesOnWhileWorkMoves(t *testing.T) {
	var b Budget
	end := Now() + 5*spinTime
	done := b.Spin(func() Outcome {
		if Now() < end {
			return Moved
		}
		return Done
	})
	if !done {
		t.Fatal("it gave up")
	}
}

func TestABetIsLeftOutMoreOftenWhileItIsLost(t *testing.T) {
	var b Backoff
	skipped := func() (count int) {
		for !b.Allows() {
			count++
		}
		return count
	}
	for _, want := range []int{0, 4, 20} {
		b.Lost()
		if got := skipped(); got != want {
			t.Fatalf("%d bets were left out, want %d", got, want)
		}
	}
	b.Won()
	b.Lost()
	if got := skipped(); got != 0 {
		t.Fatalf("%d bets were left out after a win and one loss", got)
	}
}
