package qp

import "github.com/netdirect-go/netdirect/nd"

// Stats tells what the queue pair is doing, and what it waits for. It works in every
// state, also after Close, and takes no result. It briefly holds the lock that posts
// take, so call it to find a fault or to monitor, and not for each request.
func (q *QueuePair) Stats() nd.QueuePairStats {
	if q.isMissing() {
		return nd.QueuePairStats{Oldest: nd.RequestTypeNone}
	}
	return q.inner().Stats()
}
