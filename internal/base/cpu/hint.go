package cpu

import "sync/atomic"

// A Hint is a count that goroutines share without paying for atomic changes. One
// of two changes at the same time may be lost, so it only paces things.
type Hint struct{ value int32 }

// Load returns the count.
func (h *Hint) Load() int32 { return atomic.LoadInt32(&h.value) }

// Store sets the count.
func (h *Hint) Store(value int32) {
	if Race {
		atomic.StoreInt32(&h.value, value)
	} else {
		h.value = value
	}
}

// Add changes the count, and returns the new one.
func (h *Hint) Add(delta int32) int32 {
	value := h.Load() + delta
	h.Store(value)
	return value
}
