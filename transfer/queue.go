package transfer

// A queue is a list of calls, in the order of their turns. It allocates nothing.
type queue struct {
	first, last *call
	length      int
	bytes       int // the sum of their unposted
}

func (q *queue) push(c *call) {
	c.queue, c.previous = q, q.last
	if q.last == nil {
		q.first = c
	} else {
		q.last.next = c
	}
	q.last = c
	q.length, q.bytes = q.length+1, q.bytes+c.unposted
}

func (q *queue) remove(c *call) {
	if c.previous == nil {
		q.first = c.next
	} else {
		c.previous.next = c.next
	}
	if c.next == nil {
		q.last = c.previous
	} else {
		c.next.previous = c.previous
	}
	c.queue, c.previous, c.next = nil, nil, nil
	q.length, q.bytes = q.length-1, q.bytes-c.unposted
}

// A fifo reuses its slice, so it allocates only to grow.
type fifo[T any] struct {
	items []T
	first int
}

func (f *fifo[T]) len() int { return len(f.items) - f.first }

// all returns the items, oldest first, until the next push or pop.
func (f *fifo[T]) all() []T { return f.items[f.first:] }

func (f *fifo[T]) push(item T) { f.items = append(f.items, item) }

func (f *fifo[T]) pop() (item T) {
	item, f.items[f.first] = f.items[f.first], item
	if f.first++; f.first > f.len() {
		count := copy(f.items, f.all())
		clear(f.all())
		f.items, f.first = f.items[:count], 0
	}
	return item
}
