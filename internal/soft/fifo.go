package soft

import "github.com/netdirect-go/netdirect/wv"

// A fifo is a queue of requests, linked through their Next.
type fifo struct{ head, tail *wv.Request }

func (f *fifo) push(first, last *wv.Request) {
	if f.head == nil {
		f.head = first
	} else {
		f.tail.Next = first
	}
	f.tail = last
}

// pop removes the oldest request and returns it, or nil.
func (f *fifo) pop() *wv.Request {
	r := f.head
	if r != nil {
		f.head, r.Next = r.Next, nil
	}
	return r
}
