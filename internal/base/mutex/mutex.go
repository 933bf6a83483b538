// Package mutex has the lock of the data path. Taking it costs one atomic instruction, as
// with sync.Mutex, but releasing it costs none. Each takes about 8 ns on a recent amd64
// processor, where a whole post takes 30.
package mutex

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

const (
	// spins last about a microsecond, which is longer than most holders need.
	spins = 64
	// recheckTime bounds a sleep. Unlock has no fence, so it may check for a waiter before its
	// release is visible, and miss that waiter. In practice the spins last longer than that
	// window, but no processor guarantees it.
	recheckTime = time.Millisecond
)

// A Mutex is unlocked at its zero value. Nobody overtakes a goroutine that is first in line.
type Mutex struct {
	held      uint64
	isAwaited cpu.Flag

	line     sync.Mutex // held by the first in line; guards the rest
	asleep   cpu.Flag
	released chan struct{}
	timer    *time.Timer
}

// TryLock takes the mutex if that needs no waiting, and reports whether it did.
func (m *Mutex) TryLock() bool {
	return !m.isAwaited.Load() && atomic.SwapUint64(&m.held, 1) == 0
}

// Lock takes the mutex. It repeats the test of TryLock, because with a call it would not be inlined.
func (m *Mutex) Lock() {
	if m.isAwaited.Load() || atomic.SwapUint64(&m.held, 1) != 0 {
		m.wait()
	}
}

// Unlock releases the mutex.
func (m *Mutex) Unlock() {
	if cpu.Race || runtime.GOARCH != "amd64" {
		atomic.StoreUint64(&m.held, 0)
	} else {
		m.held = 0
	}
	if m.asleep.Load() {
		m.wake()
	}
}

func (m *Mutex) wait() {
	m.line.Lock()
	defer m.line.Unlock()
	m.isAwaited.Store(true)
	if !m.spin() {
		m.sleep()
	}
	m.isAwaited.Store(false)
}

func (m *Mutex) spin() (locked bool) {
	for range spins {
		if atomic.LoadUint64(&m.held) == 0 && atomic.SwapUint64(&m.held, 1) == 0 {
			return true
		}
		cpu.Pause()
	}
	return false
}

func (m *Mutex) sleep() {
	if m.released == nil {
		m.released, m.timer = make(chan struct{}, 1), time.NewTimer(recheckTime)
	}
	m.asleep.Store(true)
	for !m.spin() {
		m.timer.Reset(recheckTime)
		select {
		case <-m.released:
		case <-m.timer.C:
		}
	}
	m.asleep.Store(false)
	m.timer.Stop()
}

//go:noinline
func (m *Mutex) wake() {
	select {
	case m.released <- struct{}{}:
	default:
	}
}
