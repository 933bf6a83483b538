package cpu

import (
	"fmt"
	"os"
	"strings"
)

// Read returns the counters of the whole machine.
func Read() Reading {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return Reading{}
	}
	var user, nice, system, idle, ioWait, irq, softIRQ, stolen float64
	if _, err := fmt.Sscanf(string(stat), "cpu %f %f %f %f %f %f %f %f",
		&user, &nice, &system, &idle, &ioWait, &irq, &softIRQ, &stolen); err != nil {
		return Reading{}
	}
	busy := user + nice + system + irq + softIRQ
	processors := max(strings.Count(string(stat), "\ncpu"), 1)
	return Reading{busy, (busy + idle + ioWait + stolen) / float64(processors)}
}
