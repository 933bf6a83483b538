//go:build linux

package main

import (
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A placement says whether the two processors share a cache. A hypervisor may
// change that at any time, and with it every figure that crosses between them.
type placement string

const (
	near placement = "near"
	far  placement = "far"

	// farFrom is a time for a line's way there and back that no shared cache takes.
	farFrom = 350 * time.Nanosecond
)

// placement passes a cache line to and fro, for about a millisecond.
func (b *bench) placement() (placement, error) {
	const rounds, trips = 3, 500
	var lines [2]struct {
		count atomic.Int64
		_     [248]byte
	}
	var errs [2]error
	var threads sync.WaitGroup
	best := time.Hour
	for side, cpu := range b.cpus {
		threads.Go(func() {
			errs[side] = pinThread(cpu)
			for range rounds {
				start := time.Now()
				for range trips {
					for mine := lines[side].count.Load(); lines[1-side].count.Load() < mine+int64(side); { //nolint:revive // spins
					}
					lines[side].count.Add(1)
				}
				if side == 0 {
					best = min(best, time.Since(start)/trips)
				}
			}
		})
	}
	if threads.Wait(); best >= farFrom {
		return far, errors.Join(errs[:]...)
	}
	return near, errors.Join(errs[:]...)
}

// pinThread lasts as long as the goroutine, whose thread ends with it.
func pinThread(cpu string) error {
	runtime.LockOSThread()
	number, err := strconv.Atoi(cpu)
	if err != nil {
		return err
	}
	var set unix.CPUSet
	set.Set(number)
	return unix.SchedSetaffinity(0, &set)
}
