//go:build linux

package ibv

import (
	"sync"
	"sync/atomic"
)

// hiddenRoom is how much deeper a completion queue is than the program asked.
// With it, a small queue stays within 256 entries.
const hiddenRoom = 192

// room shares out a completion queue's entries for hidden completions: those
// of silent requests that are signalled all the same, and of markers.
type room struct {
	free atomic.Int32

	mu      sync.Mutex
	starved []*queuePair // each holds a request that needs an entry
}

func (r *room) take() bool { return addIfPositive(&r.free, -1) }

func (r *room) give(entries int) { r.free.Add(int32(entries)) }

func (r *room) enqueue(q *queuePair) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.starved = append(r.starved, q)
}

// feed resumes starved queue pairs in turn, while there is room. No queue
// pair's lock is held.
func (r *room) feed() {
	for r.free.Load() > 0 {
		q := r.dequeue()
		if q == nil {
			return
		}
		q.lock.Lock()
		q.sends.starved = false
		q.resume()
		q.lock.Unlock()
	}
}

func (r *room) dequeue() (q *queuePair) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.starved) > 0 {
		q, r.starved[0], r.starved = r.starved[0], nil, r.starved[1:]
	}
	return q
}
