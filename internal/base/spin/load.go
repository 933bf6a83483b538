package spin

import (
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// loadInterval is how long a look at Go's scheduler holds for the whole process. A look takes
// the scheduler's lock.
const loadInterval = 50 * time.Microsecond

// maxSharers is how many goroutines for each processor can take turns at polling. With more,
// most turns find nothing, and it is cheaper to sleep.
const maxSharers = 2

// A load says how much Go's processors are in demand.
type load int32

const (
	spare   load = iota // one is idle, and its thread watches the network
	full                // none is idle
	shared              // a few goroutines are waiting for one
	crowded             // many are
)

var scheduler = struct {
	load     atomic.Int32
	nextLook atomic.Int64

	looking sync.Mutex // guards samples
	samples [3]metrics.Sample
}{samples: [...]metrics.Sample{
	{Name: "/sched/gomaxprocs:threads"}, {Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"},
}}

// loadAt is replaced in tests.
var loadAt = schedulersLoadAt

func schedulersLoadAt(now time.Duration) load {
	s := &scheduler
	if int64(now) >= s.nextLook.Load() && s.looking.TryLock() {
		metrics.Read(s.samples[:])
		switch processors, wanted := s.samples[0].Value.Uint64(), s.samples[1].Value.Uint64()+s.samples[2].Value.Uint64(); {
		case wanted < processors:
			s.load.Store(int32(spare))
		case wanted == processors:
			s.load.Store(int32(full))
		case wanted <= processors*maxSharers:
			s.load.Store(int32(shared))
		default:
			s.load.Store(int32(crowded))
		}
		s.nextLook.Store(int64(now + loadInterval))
		s.looking.Unlock()
	}
	return load(s.load.Load())
}
