//go:build unix && !linux

package cpu

import (
	"syscall"
	"time"
)

var start = time.Now()

// Read returns the counters of this process alone: the machine's would take cgo.
func Read() Reading {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return Reading{}
	}
	return Reading{float64(usage.Utime.Nano() + usage.Stime.Nano()), float64(time.Since(start))}
}
