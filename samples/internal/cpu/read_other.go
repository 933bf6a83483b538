//go:build unix && !linux

package cpu

import "time"

var start = time.Now()

// Read returns the counters of this process alone: the machine's would take cgo.
func Read() Reading { return Reading{float64(processTime()), float64(time.Since(start))} }
