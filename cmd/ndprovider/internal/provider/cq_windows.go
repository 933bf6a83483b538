package provider

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// A completionQueue is IND2CompletionQueue.
type completionQueue struct {
	overlapped[*cq.CompletionQueue]
	adapter *adapter.Adapter

	polling    sync.Mutex     // guards the rest
	batch      [64]nd.Result  // room for one poll of the SDK's queue
	ready      []ndabi.Result // taken from that queue, and next for the program
	holds      map[*queuePair]*hold
	hasTrigger bool // the SDK's queue may hold the dummy result of triggerNotify
}

func (c *completionQueue) GetNotifyAffinity(group *uint16, mask *uint64) error {
	return putAffinity(group, mask, c.inner.GetNotifyAffinity)
}

func (c *completionQueue) Resize(depth uint32) error { return c.inner.Resize(int(depth)) }

func (c *completionQueue) Notify(event nd.NotifyType, ov *windows.Overlapped) error {
	return c.start(ov, func(inner *nd.Overlapped) error { return c.inner.NotifyAsync(event, inner) })
}

// GetResults returns fewer results than asked for only if the queue is empty. Notify relies on
// that.
func (c *completionQueue) GetResults(results *ndabi.Result, count uint32) uint32 {
	room := unsafe.Slice(results, count)
	c.polling.Lock()
	defer c.polling.Unlock()
	if c.hasTrigger { // The dummy result must not occupy an entry that the program needs.
		c.drain()
	}
	for more := true; more && len(c.ready) < len(room); {
		more = c.poll(len(room) - len(c.ready))
	}
	filled := copy(room, c.ready)
	if filled == len(c.ready) {
		c.ready = c.ready[:0]
	} else {
		c.ready = c.ready[filled:]
	}
	return uint32(filled)
}

// poll moves up to limit results from the SDK's queue to ready or to a hold, and
// reports whether there may be more. The lock polling is held.
func (c *completionQueue) poll(limit int) (more bool) {
	batch := c.batch[:min(limit, len(c.batch))]
	defer clear(batch)
	got := c.inner.GetResults(batch)
	for _, result := range batch[:got] {
		pair, isProgram := result.QueuePairContext.(*queuePair)
		if !isProgram {
			continue // from triggerNotify
		}
		if result.RequestType > nd.RequestTypeWrite { // a Receive consumed by a WriteWithImmediate, which ND2 lacks
			result.RequestType, result.BytesTransferred = nd.RequestTypeReceive, 0
		}
		list := &c.ready
		if h := c.holds[pair]; h != nil && result.Status == nd.Canceled && pair.peerHasLeft() {
			list = &h.results
		}
		*list = append(*list, ndabi.Result{
			Status:           result.Status,
			BytesTransferred: uint32(result.BytesTransferred),
			QueuePairContext: pair.context,
			RequestContext:   result.RequestContext.(*requestContext).take(),
			RequestType:      result.RequestType,
		})
	}
	return got == len(batch)
}

// drain empties the SDK's queue. The lock polling is held.
func (c *completionQueue) drain() {
	for more := true; more; {
		more = c.poll(len(c.batch))
	}
	c.hasTrigger = false
}
