package cpu

import "sync/atomic"

// A Hint is a number that goroutines share without the cost of atomic instructions. A reader
// may see an old value, and one of two concurrent changes may be lost. So use it only for
// pacing, or to decide whether taking a lock is worthwhile.
type Hint struct{ value int64 }

// Load returns the number.
func (h *Hint) Load() int64 {
	if Race {
		return atomic.LoadInt64(&h.value)
	}
	return h.value
}

// Store sets the number.
func (h *Hint) Store(value int64) {
	if Race {
		atomic.StoreInt64(&h.value, value)
	} else {
		h.value = value
	}
}

// Add changes the number, and returns the new one.
func (h *Hint) Add(delta int64) int64 {
	value := h.Load() + delta
	h.Store(value)
	return value
}
