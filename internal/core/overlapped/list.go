package overlapped

import (
	"iter"
	"slices"

	"github.com/netdirect-go/netdirect/nd"
)

// A List holds calls that wait for an event, oldest first, each with a tag of
// its owner's. The owner's lock guards it.
type List[T any] struct {
	calls []waiting[T]
}

type waiting[T any] struct {
	op  string
	ov  *nd.Overlapped
	tag T
}

// Add appends a call that Start has begun.
func (l *List[T]) Add(op string, ov *nd.Overlapped, tag T) {
	l.calls = append(l.calls, waiting[T]{op, ov, tag})
}

// Len returns the number of calls.
func (l *List[T]) Len() int { return len(l.calls) }

// Tags yields the tag of each call.
func (l *List[T]) Tags() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, c := range l.calls {
			if !yield(c.tag) {
				return
			}
		}
	}
}

// Finish completes with err, in order, each call that match selects. Match runs
// just before, so it can prepare what the completion announces.
func (l *List[T]) Finish(err error, match func(*nd.Overlapped, T) bool) {
	l.calls = slices.DeleteFunc(l.calls, func(c waiting[T]) bool {
		if !match(c.ov, c.tag) {
			return false
		}
		Finish(c.op, c.ov, err)
		return true
	})
}

// FinishAll completes every call with err.
func (l *List[T]) FinishAll(err error) {
	l.Finish(err, func(*nd.Overlapped, T) bool { return true })
}

// Withdraw completes ov with err if it is still listed.
func (l *List[T]) Withdraw(ov *nd.Overlapped, err error) {
	l.Finish(err, func(listed *nd.Overlapped, _ T) bool { return listed == ov })
}
