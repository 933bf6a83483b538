package logqueue

import "time"

const (
	// flushTime is how far the handler may be behind for Flush to wait.
	flushTime = 50 * time.Millisecond

	// Drain waits for drainTime in all, and for blockedTime on one record.
	drainTime   = time.Second
	blockedTime = 250 * time.Millisecond
)

// Flush lets a handler that keeps up take the records so far, so that the
// program finds an event in its log once it hears of it. It does not wait for a
// slow handler, and for one that blocks only until the oldest record is
// flushTime old. The caller holds no lock, and nothing else depends on it.
func (q *Queue) Flush() {
	if handled, limit := q.flushWait(); limit > 0 {
		await(handled, limit)
	}
}

// FlushWouldWait reports whether Flush has anything to wait for.
func (q *Queue) FlushWouldWait() bool {
	_, limit := q.flushWait()
	return limit > 0
}

// flushWait returns what Flush waits for, and for how long.
func (q *Queue) flushWait() (handled <-chan struct{}, limit time.Duration) {
	if q == nil {
		return nil, 0
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 || q.slow >= slowRecords {
		return nil, 0
	}
	return q.newestHandled(), flushTime - time.Since(q.entries[0].record.Time)
}

// Drain is Flush for the opening and closing of an adapter. It waits for a slow
// handler too, until the queue is empty.
func (q *Queue) Drain() {
	if q == nil {
		return
	}
	deadline := time.Now().Add(drainTime)
	for {
		handled, limit := q.drainWait()
		limit = min(limit, time.Until(deadline))
		if limit <= 0 {
			return
		}
		await(handled, limit)
	}
}

// drainWait returns what Drain waits for, and how long until the handler would
// count as blocked.
func (q *Queue) drainWait() (handled <-chan struct{}, limit time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		return nil, 0
	}
	return q.newestHandled(), blockedTime - time.Since(q.started)
}

// newestHandled returns a channel that is closed once the newest entry has been
// handled. The lock is held.
func (q *Queue) newestHandled() <-chan struct{} {
	newest := q.entries[len(q.entries)-1]
	if newest.handled == nil {
		newest.handled = make(chan struct{})
	}
	return newest.handled
}

func await(handled <-chan struct{}, limit time.Duration) {
	select {
	case <-handled:
	case <-time.After(limit):
	}
}
