package soft

import (
	"slices"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// watchdogPeriod bounds, at twice its value, how long a peer waits for a program
// that has stopped polling without going to sleep on its completion queue.
const watchdogPeriod = time.Millisecond

// wantsHeat reports whether a program spins on one of the pair's completion
// queues, and nobody sleeps on either.
func (q *QueuePair) wantsHeat() (spinning bool) {
	for _, c := range q.cqs {
		if c.owner.Awaited() != nd.NotifyErrors {
			return false
		}
		spinning = spinning || c.score.Load() >= spinningScore
	}
	return spinning
}

// heat makes a cold pair hot if it should be and there is room. The lock is held.
func (q *QueuePair) heat() bool {
	if !q.wantsHeat() {
		return false
	}
	listed := true
	for _, c := range q.cqs {
		listed = listed && c.add(q)
	}
	if !listed || !q.wantsHeat() { // an Arm since the first look has not seen q
		q.unlist()
		return false
	}
	q.hot.Store(true)
	q.active.Store(true)
	q.link.Wake()
	q.device.watchdog.add(q)
	return true
}

// cool is the reverse of heat. The caller goes on to settle the pair.
func (q *QueuePair) cool() {
	if q.hot.Swap(false) {
		q.unlist()
		q.device.watchdog.remove(q)
	}
}

func (q *QueuePair) unlist() {
	for _, c := range q.cqs {
		c.remove(q)
	}
}

// sendToSleep cools a pair, which the next spin heats again if it was busy.
func (q *QueuePair) sendToSleep(busy bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.hot.Load() {
		q.cool()
		if busy {
			q.noteRecent()
		}
		q.settle()
	}
}

func (q *QueuePair) noteRecent() {
	for _, c := range q.cqs {
		c.recent.Store(q)
	}
}

// crowds reports whether q shares a completion queue with another hot pair.
func (q *QueuePair) crowds() bool {
	return slices.ContainsFunc(q.cqs, func(c *completionQueue) bool { return c.hotCount.Load() > 1 })
}

// A watchdog cools the pairs of a device that nobody polls, and those that have
// fallen idle beside others. It runs only while a pair is hot.
type watchdog struct {
	mu      sync.Mutex
	hot     []*QueuePair
	timer   *time.Timer
	running bool
	looking sync.Mutex
	seen    []*QueuePair // look's copy of hot
}

func (w *watchdog) add(q *QueuePair) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hot = append(w.hot, q)
	switch {
	case w.running:
	case w.timer == nil:
		w.timer = time.AfterFunc(watchdogPeriod, w.look)
	default:
		w.timer.Reset(watchdogPeriod)
	}
	w.running = true
}

func (w *watchdog) remove(q *QueuePair) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hot = slices.DeleteFunc(w.hot, func(other *QueuePair) bool { return other == q })
}

func (w *watchdog) look() {
	w.looking.Lock()
	defer w.looking.Unlock()
	w.mu.Lock()
	w.seen = append(w.seen[:0], w.hot...)
	w.mu.Unlock()
	for _, q := range w.seen {
		if active := q.active.Swap(false); !q.wantsHeat() {
			q.sendToSleep(true)
		} else if !active && q.crowds() {
			q.sendToSleep(false)
		}
	}
	for _, q := range w.seen {
		for _, c := range q.cqs {
			c.score.Store(0)
		}
	}
	clear(w.seen)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running = len(w.hot) > 0; w.running {
		w.timer.Reset(watchdogPeriod)
	}
}

// stop ends the watchdog of a device that has no pair left.
func (w *watchdog) stop() {
	w.looking.Lock()
	defer w.looking.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
}
