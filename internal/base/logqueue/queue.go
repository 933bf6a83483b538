// Package logqueue separates the SDK from the program's log handler. Logging
// only appends to a queue, so it is safe under any lock and on any goroutine.
// A goroutine that runs while there are records passes them to the handler.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// capacity is how many records may wait for the handler.
	capacity = 1 << 14

	// A handler counts as slow while its last slowRecords records each took
	// longer than slowTime.
	slowRecords = 3
	slowTime    = 5 * time.Millisecond
)

// A Queue holds records, oldest first, until their handler has returned. A nil
// Queue is always empty.
type Queue struct {
	mu      sync.Mutex // guards the fields below, and dropped and handled of each entry
	entries []*entry
	started time.Time  // when the handler got the oldest record; zero until then
	slow    int        // how many records in a row took longer than slowTime
	lowest  slog.Level // the lowest level that the handler is thought to want
}

type entry struct {
	target  func() slog.Handler
	record  slog.Record
	dropped int           // how many records after this one found the queue full
	handled chan struct{} // made by the first who waits for this entry
}

// push appends a record, and starts the goroutine if there is none.
func (q *Queue) push(target func() slog.Handler, record slog.Record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch count := len(q.entries); {
	case count >= capacity/2 && record.Level < q.lowest:
		// The handler would ignore it, so the room is kept for other records.
	case count == capacity:
		q.entries[count-1].dropped++
	default:
		q.entries = append(q.entries, &entry{target: target, record: record.Clone()})
		if count == 0 {
			go q.run(q.entries[0])
		}
	}
}

// run handles the entries from e on, until the queue is empty.
func (q *Queue) run(e *entry) {
	q.mu.Lock()
	q.started = time.Now()
	q.mu.Unlock()
	for e != nil {
		wanted := handle(e.target(), e.record)
		if e.dropped > 0 { // It no longer changes, since the oldest of a full queue is not the newest.
			report := slog.NewRecord(e.record.Time, slog.LevelWarn, "log records dropped, since the handler fell behind", 0)
			report.AddAttrs(slog.Int("count", e.dropped))
			handle(e.target(), report)
		}
		e = q.pop(wanted)
	}
}

func handle(target slog.Handler, record slog.Record) (wanted bool) {
	if !target.Enabled(context.Background(), record.Level) {
		return false
	}
	_ = target.Handle(context.Background(), record) // A slog.Logger ignores this error too.
	return true
}

// pop removes the oldest entry, which has been handled, and returns the next or nil.
func (q *Queue) pop(wanted bool) *entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	e, now := q.entries[0], time.Now()
	switch {
	case now.Sub(q.started) > slowTime:
		q.slow++
	case wanted:
		q.slow = 0
	}
	if wanted {
		q.lowest = min(q.lowest, e.record.Level)
	} else {
		q.lowest = max(q.lowest, e.record.Level+1)
	}
	if e.handled != nil {
		close(e.handled)
	}
	q.entries[0], q.entries, q.started = nil, q.entries[1:], now
	if len(q.entries) == 0 {
		q.entries, q.started = nil, time.Time{}
		return nil
	}
	return q.entries[0]
}
