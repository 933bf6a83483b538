package mutex

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestHoldersExcludeEachOther(t *testing.T) {
	const goroutines, rounds = 8, 20_000
	var m Mutex
	var count int
	var running sync.WaitGroup
	for g := range goroutines {
		running.Go(func() {
			for i := range rounds {
				if g%2 == 0 || !m.TryLock() {
					m.Lock()
				}
				before := count
				if i%1000 == 0 {
					runtime.Gosched() // so that others go to sleep
				}
				count = before + 1
				m.Unlock()
			}
		})
	}
	running.Wait()
	if count != goroutines*rounds {
		t.Fatalf("counted to %d, want %d", count, goroutines*rounds)
	}
}

// awaitSleeper returns a held mutex that another goroutine sleeps on, and a channel that is closed when that has it.
func awaitSleeper() (*Mutex, chan struct{}) {
	m, locked := new(Mutex), make(chan struct{})
	m.Lock()
	go func() {
		m.Lock()
		close(locked)
	}()
	for !m.asleep.Load() {
		time.Sleep(time.Millisecond)
	}
	return m, locked
}

func TestNobodyOvertakesTheFirstInLine(t *testing.T) {
	m, locked := awaitSleeper()
	m.Unlock()
	if m.TryLock() {
		t.Fatal("TryLock took the mutex from the goroutine that was waiting")
	}
	<-locked
}
