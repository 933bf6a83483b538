package hardware

import "sync"

// hiddenRoom shares out the entries that a completion queue has beyond the program's depth.
// They are for completions that the program never sees: those of markers, and of silent
// requests that are signalled all the same.
type hiddenRoom struct {
	size int

	mu      sync.Mutex // guards the rest; no other lock is taken under it
	free    int
	waiting []*QueuePair // each needs an entry to go on
}

// take reserves an entry for q, whose lock is held. If there is none and q cannot do
// without, q is resumed in its turn.
func (r *hiddenRoom) take(q *QueuePair, needed bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.free > 0 {
		r.free--
		return true
	}
	if needed && !q.awaitsRoom {
		q.awaitsRoom, r.waiting = true, append(r.waiting, q)
	}
	return false
}

func (r *hiddenRoom) give() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.free++
}

// resumeWaiting serves the waiting queue pairs while there is room. None of their locks is held.
func (r *hiddenRoom) resumeWaiting() {
	for q := r.next(); q != nil; q = r.next() {
		q.Lock.Lock()
		q.awaitsRoom = false
		q.Resume()
		q.Lock.Unlock()
	}
}

func (r *hiddenRoom) next() (q *QueuePair) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.free > 0 && len(r.waiting) > 0 {
		q, r.waiting[0], r.waiting = r.waiting[0], nil, r.waiting[1:]
	}
	return q
}
