// Package spin keeps polling loops from starving the work they wait for.
package spin

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

const (
	pollsPerClockRead = 64
	// A peer on the same core runs only when we yield, and one on another core
	// usually answers sooner than this.
	yieldInterval = 25 * time.Microsecond
)

var epoch = time.Now()

// Now reads the monotonic clock alone, which is cheaper than time.Now.
func Now() time.Duration { return time.Since(epoch) }

// A Streak follows a run of fruitless polls. It is safe for concurrent use.
type Streak struct {
	polls   cpu.Hint
	yieldAt atomic.Int64
}

// Note counts a poll. While they find no work, it now and then gives the processor
// to other goroutines and processes.
func (s *Streak) Note(foundWork bool) {
	if foundWork {
		s.polls.Store(0)
	} else if n := s.polls.Add(1); n%pollsPerClockRead == 0 {
		s.yieldIfDue(n == pollsPerClockRead)
	}
}

func (s *Streak) yieldIfDue(first bool) {
	if !first {
		if int64(Now()) < s.yieldAt.Load() {
			return
		}
		Yield()
	}
	s.yieldAt.Store(int64(Now() + yieldInterval))
}

// Yield lets other goroutines, and then other threads, run.
func Yield() {
	runtime.Gosched()
	yieldThread()
}
