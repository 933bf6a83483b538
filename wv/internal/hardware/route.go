package hardware

import "github.com/netdirect-go/netdirect/wv"

// A Route leads the completions of one of the device's queue pairs to a QueuePair. That may
// have several in turn, because a failed Connect spends the device's queue pair on some.
type Route struct {
	pair   *QueuePair
	number uint64
}

// NewRoute follows the creation of a queue pair on the device. No lock is held.
func (q *QueuePair) NewRoute(number uint64) *Route {
	route := &Route{q, number}
	q.sendCQ.replaceRoute(number, nil, route)
	q.receiveCQ.replaceRoute(number, nil, route)
	if q.shared != nil {
		q.shared.countRoutes(q.receiveCQ, +1)
	}
	return route
}

// Close follows the destruction of the device's queue pair. No lock is held.
func (r *Route) Close() {
	q := r.pair
	q.sendCQ.replaceRoute(r.number, r, nil)
	q.receiveCQ.replaceRoute(r.number, r, nil)
	if q.shared != nil {
		q.shared.countRoutes(q.receiveCQ, -1)
	}
}

// replaceRoute adds a route, or removes an old one that still has the number. Some drivers
// leave a destroyed queue pair's completions in the queue, and reuse its number at once.
func (c *CompletionQueue) replaceRoute(number uint64, old, added *Route) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if present := c.routes[number]; present != nil && present != added {
		c.deliverLocked(nil)
	}
	if added != nil {
		c.routes[number] = added
	} else if c.routes[number] == old {
		delete(c.routes, number)
	}
	c.recent = nil
}

// route delivers the first completions, those of one queue pair, and returns the rest.
func (c *CompletionQueue) route(completions []Completion, poll *wv.Poll) []Completion {
	number, count := completions[0].QueuePair, 1
	for count < len(completions) && completions[count].QueuePair == number {
		count++
	}
	if c.recent == nil || c.recent.number != number {
		c.recent = c.routes[number]
	}
	if c.recent == nil || !c.recent.pair.complete(c.recent, completions[:count], poll) {
		repostShared(completions[:count]...)
	}
	return completions[count:]
}
