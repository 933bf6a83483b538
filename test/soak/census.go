package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// A census is what a process holds. The last three are 0 without /proc.
type census struct {
	Goroutines, Heap                int
	Descriptors, Mappings, Resident int
}

// What may come and go. The providers keep a few MiB of buffers for reuse, each
// style of connection holds a little more or less than the next, and Go's runtime
// keeps threads and address space.
var slack = census{Heap: 8 << 20, Descriptors: 1, Mappings: 64, Resident: 48 << 20}

func takeCensus() census {
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	mappings, _ := os.ReadFile("/proc/self/maps")
	pages, _ := os.ReadFile("/proc/self/statm")
	var size, resident int
	_, _ = fmt.Sscan(string(pages), &size, &resident)
	return census{runtime.NumGoroutine(), int(stats.HeapAlloc), len(descriptors), bytes.Count(mappings, []byte("\n")), resident * os.Getpagesize()}
}

func (c census) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %d mappings, heap %.1f MiB, resident %.1f MiB",
		c.Goroutines, c.Descriptors, c.Mappings, float64(c.Heap)/(1<<20), float64(c.Resident)/(1<<20))
}

func (c census) exceeds(base census) bool {
	return c.Goroutines > base.Goroutines+slack.Goroutines || c.Descriptors > base.Descriptors+slack.Descriptors ||
		c.Mappings > base.Mappings+slack.Mappings || c.Heap > base.Heap+slack.Heap || c.Resident > base.Resident+slack.Resident
}

// A gauge holds a process to its first census.
type gauge struct {
	name     string
	take     func() (census, error)
	patience time.Duration // for connections that are still ending
	base     census
}

func (g *gauge) check() (census, error) {
	for deadline := time.Now().Add(g.patience); ; time.Sleep(20 * time.Millisecond) {
		now, err := g.take()
		if g.base == (census{}) {
			g.base = now
		}
		switch {
		case err != nil:
			return now, fmt.Errorf("the %s does not answer: %w", g.name, err)
		case !now.exceeds(g.base):
			g.base.Goroutines = min(g.base.Goroutines, now.Goroutines) // the first census may have come early
			g.base.Descriptors = min(g.base.Descriptors, now.Descriptors)
			return now, nil
		case time.Now().After(deadline):
			return now, fmt.Errorf("the %s has grown from %v to %v", g.name, g.base, now)
		}
	}
}
