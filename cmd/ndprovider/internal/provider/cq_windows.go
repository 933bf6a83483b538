package provider

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// A completionQueue is IND2CompletionQueue.
type completionQueue struct {
	overlapped[*cq.CompletionQueue]
}

func (c *completionQueue) GetNotifyAffinity(group *uint16, mask *uint64) error {
	return putAffinity(group, mask, c.inner.GetNotifyAffinity)
}

func (c *completionQueue) Resize(depth uint32) error { return c.inner.Resize(int(depth)) }

func (c *completionQueue) Notify(event nd.NotifyType, ov *windows.Overlapped) error {
	return c.start(ov, func(inner *nd.Overlapped) error { return c.inner.NotifyAsync(event, inner) })
}

// A batch is room for the results of one poll of the SDK's queue.
type batch [64]nd.Result

var batches = sync.Pool{New: func() any { return new(batch) }}

// GetResults comes up short only if the queue is empty, as Notify relies on.
func (c *completionQueue) GetResults(results *ndabi.Result, count uint32) (filled uint32) {
	room := unsafe.Slice(results, count)
	taken := batches.Get().(*batch)
	defer batches.Put(taken)
	for {
		wanted := min(len(room), len(taken))
		got := c.inner.GetResults(taken[:wanted])
		for i, result := range taken[:got] {
			if result.RequestType > nd.RequestTypeWrite { // a Receive that a peer used up in a way that ND2 lacks
				result.RequestType, result.BytesTransferred = nd.RequestTypeReceive, 0
			}
			room[i] = ndabi.Result{
				Status:           result.Status,
				BytesTransferred: uint32(result.BytesTransferred),
				QueuePairContext: result.QueuePairContext.(uintptr),
				RequestContext:   result.RequestContext.(*requestContext).take(),
				RequestType:      result.RequestType,
			}
		}
		room, filled = room[got:], filled+uint32(got)
		if got < wanted || len(room) == 0 {
			return filled
		}
	}
}
