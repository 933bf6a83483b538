package spin

import (
	"runtime"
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
)

// A Yielder gives the processor to other goroutines and processes while polls find
// no work: now and then as a rule, and at once if work has lately come only that way.
type Yielder struct {
	empty     cpu.Hint // polls in a row that found no work
	nextLook  cpu.Hint // the value of empty that calls for a decision; 0 once work is found
	yieldedAt cpu.Hint // the value of empty at the last short yield, or 0
	due       cpu.Hint // the time of the next yield
	eager     cpu.Hint // waits that are still to yield at once
	granted   cpu.Hint // how many there were at first
}

// FoundWork counts a poll that found work. It leaves the learning to the next wait,
// which has time for that.
func (y *Yielder) FoundWork() { y.nextLook.Store(0) }

// FoundNone counts a poll that found no work, and may yield.
func (y *Yielder) FoundNone() {
	if y.empty.Add(1) >= y.nextLook.Load() {
		y.decide()
	}
}

// yield is replaced in tests.
var yield = yieldAndTime

func (y *Yielder) decide() {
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
	case y.due.Load() == 0:
		y.due.Store(int64(Now() + yieldInterval))
		return
	case int64(Now()) < y.due.Load():
		return
	}
	if yield() >= longYield {
		empty = 0
	}
	y.yieldedAt.Store(empty)
	y.due.Store(0)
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
	y.due.Store(0)
}

func yieldAndTime() time.Duration {
	start := Now()
	Yield()
	return Now() - start
}

// Yield lets other goroutines, and then other threads, run.
func Yield() {
	runtime.Gosched()
	yieldThread()
}
