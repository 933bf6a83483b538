// Package cpu measures processor load for the samples' CPU columns, and pins a process.
package cpu

import "time"

// A Reading holds two counters, in a unit of the system's choosing.
type Reading struct {
	busy    float64 // time at work, summed over the processors
	elapsed float64
}

// LoadSince returns the load since an earlier reading, as 100 for each busy
// processor. It is 0 if the system's counters have not ticked.
func LoadSince(start Reading) float64 {
	now := Read()
	if now.elapsed <= start.elapsed {
		return 0
	}
	return 100 * (now.busy - start.busy) / (now.elapsed - start.elapsed)
}

// A ProcessReading holds the processor time of this process, and when it was read.
type ProcessReading struct {
	busy time.Duration
	at   time.Time
}

// ReadProcess returns the processor time that all threads of this process have used.
func ReadProcess() ProcessReading { return ProcessReading{processTime(), time.Now()} }

// Load returns the load of this process since the reading, as 100 for each busy processor.
func (start ProcessReading) Load() float64 {
	now := ReadProcess()
	return 100 * float64(now.busy-start.busy) / float64(max(now.at.Sub(start.at), 1))
}
