package logqueue

import "time"

// Flush and Drain each have two limits. The blocked time ends the wait if the handler spends
// that long on one record. The other limit is longer, because it also covers a backlog of
// records and the time until the queue's goroutine is scheduled.
const (
	flushBlockedTime = 50 * time.Millisecond
	flushAge         = 250 * time.Millisecond // of the oldest record

	drainBlockedTime = 250 * time.Millisecond
	drainTime        = time.Second
)

// Flush waits until the handler has taken the records so far. So when a call reports an event,
// the program's log already has it. Flush does not wait for a handler that is known to be slow
// or blocked. The caller must hold no lock, and nothing else may be waiting for the caller.
func (q *Queue) Flush() {
	if s := q.status(); s.keepsUp() {
		q.await(s, flushBlockedTime, s.oldest.Add(flushAge))
	}
}

// FlushWouldWait reports whether Flush has anything to wait for.
func (q *Queue) FlushWouldWait() bool { return q.status().keepsUp() }

// Drain is Flush for the opening and closing of an adapter. It waits longer,
// and for a slow handler too.
func (q *Queue) Drain() {
	if s := q.status(); s.handled != nil {
		q.await(s, drainBlockedTime, time.Now().Add(drainTime))
	}
}

// A status describes a queue at one moment. An empty queue has the zero value.
type status struct {
	handled <-chan struct{} // closed once the newest record has been handled
	oldest  time.Time       // the time of the oldest record
	busy    time.Duration   // what the handler has spent on that record
	slow    bool
}

func (q *Queue) status() status {
	if q == nil {
		return status{}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		return status{}
	}
	newest := q.entries[len(q.entries)-1]
	if newest.handled == nil {
		newest.handled = make(chan struct{})
	}
	s := status{handled: newest.handled, oldest: q.entries[0].record.Time, slow: q.slow >= slowRecords}
	if !q.started.IsZero() {
		s.busy = time.Since(q.started)
	}
	return s
}

// keepsUp reports whether there are records, and they should be handled soon.
func (s status) keepsUp() bool {
	return s.handled != nil && !s.slow && s.busy < flushBlockedTime && time.Since(s.oldest) < flushAge
}

// await waits until the records of s are handled, the handler has spent
// blockedTime on one record, or the deadline has passed.
func (q *Queue) await(s status, blockedTime time.Duration, deadline time.Time) {
	for busy := s.busy; busy < blockedTime && time.Now().Before(deadline); busy = q.status().busy {
		select {
		case <-s.handled:
			return
		case <-time.After(min(blockedTime-busy, time.Until(deadline))):
		}
	}
}
