// Package fifo has the queue in which providers keep work requests.
package fifo

import "github.com/netdirect-go/netdirect/wv"

// A Queue links requests through their Next. The zero value is empty, and Last
// means nothing while First is nil.
type Queue struct{ First, Last *wv.Request }

// Append adds a chain, whose last request has no Next.
func (q *Queue) Append(first, last *wv.Request) {
	if q.First == nil {
		q.First = first
	} else {
		q.Last.Next = first
	}
	q.Last = last
}

// Push adds one request, whatever its Next was.
func (q *Queue) Push(r *wv.Request) {
	r.Next = nil
	q.Append(r, r)
}

// Pop removes the first request and returns it, or nil if there is none.
func (q *Queue) Pop() *wv.Request {
	r := q.First
	if r != nil {
		q.First = r.Next
	}
	return r
}

// TakeAll empties the queue, and returns its requests as a run.
func (q *Queue) TakeAll() *wv.Request {
	first := q.First
	q.First = nil
	return first
}
