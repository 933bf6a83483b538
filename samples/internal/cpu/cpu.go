// Package cpu measures processor load for the samples' CPU column.
package cpu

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
