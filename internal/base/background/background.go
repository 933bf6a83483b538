// Package background starts the SDK's long-lived goroutines.
package background

import (
	"sync"
	"time"
)

// Go runs f on a goroutine that has no profiler labels. A go statement would give it the
// labels of its caller for life. Package runtime/pprof could clear them, but importing it
// would make every program larger.
func Go(f func()) { time.AfterFunc(0, f) }

// GoIn is Go for a goroutine that group waits for.
func GoIn(group *sync.WaitGroup, f func()) {
	group.Add(1)
	Go(func() {
		defer group.Done()
		f()
	})
}
