package express

import "github.com/netdirect-go/netdirect/wv"

// A FIFO is a queue of requests, linked through their Next.
type FIFO struct{ Head, Tail *wv.Request }

// Push appends a chain.
func (f *FIFO) Push(first, last *wv.Request) {
	if f.Head == nil {
		f.Head = first
	} else {
		f.Tail.Next = first
	}
	f.Tail = last
}

// Pop removes the oldest request and returns it, or nil.
func (f *FIFO) Pop() *wv.Request {
	r := f.Head
	if r != nil {
		f.Head, r.Next = r.Next, nil
	}
	return r
}
