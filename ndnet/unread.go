package ndnet

// This file is the queue of payload that the program has yet to Read.

func (in *inbound) take(p []byte, pool *pool) (n int) {
	for b := in.first; b != nil && n < len(p); b = in.first {
		copied := copy(p[n:], b.bytes[b.start:b.end])
		if n, b.start = n+copied, b.start+copied; b.start == b.end {
			in.dequeue(pool)
		}
	}
	in.unread -= n
	return n
}

// keep queues the payload of b for Read, and reports whether b stays with it. A payload that is
// small, or fits behind the last, is copied. That keeps the memory in proportion to the bytes,
// and the small buffers for Sends and Receives.
func (in *inbound) keep(b *buffer, payload []byte, pool *pool) (stays bool) {
	if stays = in.wouldStay(payload); stays {
		in.unread += len(payload)
		in.enqueue(b, headerSize+len(payload))
	} else {
		in.pack(payload, pool)
	}
	return stays
}

func (in *inbound) wouldStay(payload []byte) bool {
	return len(payload) > max(in.spare(), minOrder.size())
}

// keepAndReplace is keep for a posted buffer, and returns the one to post next.
func (in *inbound) keepAndReplace(b *buffer, payload []byte, pool *pool) *buffer {
	if in.wouldStay(payload) || b.order != in.order {
		if next, err := pool.getForReceive(in.order); err == nil { // or else no more memory can be registered
			if !in.keep(b, payload, pool) {
				pool.put(b)
			}
			return next
		}
	}
	in.pack(payload, pool)
	return b
}

// spare returns the room behind the last unread byte.
func (in *inbound) spare() int {
	if in.last == nil {
		return 0
	}
	return len(in.last.bytes) - in.last.end
}

// pack queues a copy of payload.
func (in *inbound) pack(payload []byte, pool *pool) {
	in.unread += len(payload)
	if len(payload) > in.spare() {
		in.enqueue(pool.getForUnread(max(orderFor(len(payload)), unreadOrder)), headerSize)
	}
	if last := in.last; last != nil {
		last.end += copy(last.bytes[last.end:], payload)
	}
}

func (in *inbound) enqueue(b *buffer, length int) {
	b.start, b.end = headerSize, length
	if in.last == nil {
		in.first = b
	} else {
		in.last.next = b
	}
	in.last = b
}

func (in *inbound) dequeue(pool *pool) {
	b := in.first
	in.first, b.next = b.next, nil
	if in.first == nil {
		in.last = nil
	}
	pool.put(b)
}

func (in *inbound) dropUnread(pool *pool) {
	for in.first != nil {
		in.dequeue(pool)
	}
	in.unread = 0
	in.isFull.Store(false)
}
