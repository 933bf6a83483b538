package provider

import (
	"errors"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// When the peer disconnects, the SDK cancels a queue pair's requests at once. ND2 only
// completes a pending NotifyDisconnect, and cancels the requests when this side calls
// Disconnect, Flush or Release. So a completion queue holds the canceled results back until
// one of those calls. Without a NotifyDisconnect it holds nothing back, because Microsoft's
// tests then expect the results at once.

// A hold has the results of one queue pair that a completion queue is holding back.
type hold struct {
	calls   int // the NotifyDisconnects that are pending or have succeeded
	results []ndabi.Result
}

// addHold starts to hold results back. It is called when a NotifyDisconnect starts.
func (q *queuePair) addHold() {
	for _, c := range q.queues {
		c.addHold(q)
	}
}

// dropHold undoes addHold, for a NotifyDisconnect that did not succeed.
func (q *queuePair) dropHold() {
	for _, c := range q.queues {
		c.endHoldIf(q, func(h *hold) bool { h.calls--; return h.calls == 0 })
	}
}

// endHolds gives the program the results that were held. It takes a nil queue pair.
func (q *queuePair) endHolds() {
	if q == nil {
		return
	}
	for _, c := range q.queues {
		c.endHoldIf(q, func(*hold) bool { return true })
	}
}

// peerHasLeft reports whether the connection has ended in a way that makes NotifyDisconnect succeed.
func (q *queuePair) peerHasLeft() bool {
	status := nd.StatusOf(q.inner.Err())
	return status == nd.ConnectionDisconnected || status == nd.ConnectionAborted
}

func (c *completionQueue) addHold(q *queuePair) {
	c.polling.Lock()
	defer c.polling.Unlock()
	if c.holds[q] == nil {
		c.holds[q] = new(hold)
	}
	c.holds[q].calls++
}

func (c *completionQueue) endHoldIf(q *queuePair, isOver func(*hold) bool) {
	c.polling.Lock()
	defer c.polling.Unlock()
	h := c.holds[q]
	if h == nil || !isOver(h) {
		return
	}
	delete(c.holds, q)
	if len(h.results) > 0 {
		c.ready = append(c.ready, h.results...)
		logFailure(c.triggerNotify())
	}
}

// triggerNotify completes a pending Notify, or else the next one, as a new result would. It
// puts a result that the program never sees into the SDK's queue. The lock polling is held.
func (c *completionQueue) triggerNotify() error {
	c.drain() // The program's results may fill the queue.
	pair, err := c.adapter.CreateQueuePair(qp.Config{ReceiveCQ: c.inner, InitiatorCQ: c.inner, ReceiveQueueDepth: 1, InitiatorQueueDepth: 1})
	if err != nil {
		return err
	}
	c.hasTrigger = true
	return errors.Join(pair.Receive(nil, nil), pair.Flush(), pair.Close())
}
