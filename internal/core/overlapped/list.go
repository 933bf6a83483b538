package overlapped

import (
	"github.com/netdirect-go/netdirect/nd"
)

// A List holds calls that wait for an event, oldest first, each with a tag of
// its owner's. Adding or completing a call takes constant time, and allocates
// only when the list grows longer than it has been. The zero value is an empty
// list. The owner's lock guards it.
type List[T any] struct {
	oldest, newest *entry[T]
	entries        map[*nd.Overlapped]*entry[T]
	free           *entry[T] // unused entries, linked by newer
}

type entry[T any] struct {
	older, newer *entry[T]
	op           string
	ov           *nd.Overlapped
	tag          T
}

// Add appends a call that Start has begun.
func (l *List[T]) Add(op string, ov *nd.Overlapped, tag T) {
	e := l.free
	if e == nil {
		e = new(entry[T])
	}
	l.free = e.newer
	*e = entry[T]{older: l.newest, op: op, ov: ov, tag: tag}
	if l.newest == nil {
		l.oldest = e
	} else {
		l.newest.newer = e
	}
	l.newest = e
	if l.entries == nil {
		l.entries = map[*nd.Overlapped]*entry[T]{}
	}
	l.entries[ov] = e
}

// Len returns the number of calls.
func (l *List[T]) Len() int { return len(l.entries) }

// Oldest returns the tag of the oldest call. The list must not be empty.
func (l *List[T]) Oldest() T { return l.oldest.tag }

// Tag returns the tag of ov, if it is listed.
func (l *List[T]) Tag(ov *nd.Overlapped) (tag T, listed bool) {
	if e := l.entries[ov]; e != nil {
		return e.tag, true
	}
	return tag, false
}

// FinishOldest completes the oldest calls with err, up to count of them.
func (l *List[T]) FinishOldest(count int, err error) {
	for range min(count, l.Len()) {
		l.finish(l.oldest, err)
	}
}

// FinishAll completes every call with err, oldest first.
func (l *List[T]) FinishAll(err error) { l.FinishOldest(l.Len(), err) }

// Withdraw completes ov with err and returns its tag, if it is still listed.
func (l *List[T]) Withdraw(ov *nd.Overlapped, err error) (tag T, listed bool) {
	e := l.entries[ov]
	if e == nil {
		return tag, false
	}
	tag = e.tag
	l.finish(e, err)
	return tag, true
}

// finish removes e from the list, and completes its call with err.
func (l *List[T]) finish(e *entry[T], err error) {
	if e.older == nil {
		l.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		l.newest = e.older
	} else {
		e.newer.older = e.older
	}
	op, ov := e.op, e.ov
	delete(l.entries, ov)
	*e = entry[T]{newer: l.free}
	l.free = e
	Finish(op, ov, err)
}
