package soft

// HasReceive reports whether there is a Receive for a Write with immediate data. If
// not, the pair LacksReceive or has ended.
func (q *QueuePair) HasReceive() bool {
	if q.receive.Done > 0 {
		q.Refuse(Malformed, "immediate data arrived in the middle of a Send")
		return false
	}
	if q.receive.Request == nil && q.srq != nil {
		if r := q.srq.take(q); r != nil {
			r.Next = nil
			q.addReceive(r)
		}
	}
	if q.receive.Request == nil {
		q.awaitReceive()
	}
	return q.receive.Request != nil
}

// ReceivedImmediate completes that Receive, once the Write of length bytes has landed.
func (q *QueuePair) ReceivedImmediate(immediate uint32, length int, solicited bool) {
	r := q.receive.Request
	r.SetImmediate(immediate, length)
	r.Solicited = solicited
	q.lastFilled, q.receive.Request = r, r.Next
}
