package soft

import (
	"slices"
	"sync"
	"time"
)

// watchdogPeriod bounds, at twice its value, how long work waits for a program that
// has stopped polling without going to sleep on its completion queue.
const watchdogPeriod = time.Millisecond

// A watchdog sends to sleep the pairs of a device that nobody polls, and those that
// have fallen idle beside others. It runs only while a pair is polled.
type watchdog struct {
	mu      sync.Mutex // guards the next three
	polled  []*QueuePair
	timer   *time.Timer
	running bool

	looking sync.Mutex   // held through look
	seen    []*QueuePair // look's copy of polled
}

func (w *watchdog) add(q *QueuePair) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.polled = append(w.polled, q)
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
	w.polled = slices.DeleteFunc(w.polled, func(other *QueuePair) bool { return other == q })
}

func (w *watchdog) look() {
	w.looking.Lock()
	defer w.looking.Unlock()
	w.mu.Lock()
	w.seen = append(w.seen[:0], w.polled...)
	w.mu.Unlock()
	for _, q := range w.seen {
		idle := q.active.Load() == 0
		q.active.Store(0)
		switch {
		case !q.hasSpinner():
			q.sendToSleep(true)
		case idle && q.HasPolledNeighbour():
			q.sendToSleep(false)
		}
	}
	for _, q := range w.seen {
		for _, c := range q.cqs {
			c.forgetPolls()
		}
	}
	clear(w.seen)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = len(w.polled) > 0
	if w.running {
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
