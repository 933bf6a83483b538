//go:build windows && !386

package ndspi

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

var errDisconnected = fault.New(nd.ConnectionDisconnected, "the peer disconnected, or is gone")

func (q *queuePair) Explain(r *wv.Request, c *hardware.Completion) error {
	status := nd.Status(c.Status)
	switch {
	case status == nd.Canceled:
		return nil
	case status == nd.BufferOverflow && r.Op == wv.OpReceive: // Vendors spell this in two ways.
		status = nd.DataOverrun
	}
	return q.device.errEnded(status, hardware.Describe(r)+" failed")
}

// ExplainFlush gives a cause that a NotifyDisconnect may yet replace.
func (q *queuePair) ExplainFlush() (hardware.Confidence, error) {
	return hardware.Presumed, fault.New(nd.ConnectionAborted,
		"%s flushed the queue pair and gave no reason; a request of the peer's may have been refused", q.device.name)
}

// refused notes that the vendor has refused a post, though it was within every
// limit. Request is nil for a marker.
func (q *queuePair) refused(request *wv.Request, status nd.Status) {
	switch {
	case status == nd.ConnectionInvalid || status == nd.Canceled || status == nd.ConnectionDisconnected:
		q.Flushed()
	case request == nil || status == nd.DeviceRemoved:
		q.End(hardware.Certain, q.device.check(status, "post a request"))
	default:
		q.Fail(request, q.device.check(status, "post %s", hardware.Describe(request)))
	}
}

func (q *queuePair) Removal() error {
	if q.device.removed.Load() {
		return q.device.noteRemoval()
	}
	return nil
}

func (q *queuePair) Drain() { go q.drain(q.object, q.connection) }

// drain ends the connection, which may be nil, and takes back every request.
func (q *queuePair) drain(pair *object, c *connection) {
	q.Lock.Lock()
	q.CoverSilent() // while the vendor is sure to take a post
	q.Lock.Unlock()
	if c != nil {
		c.end()
	}
	_ = pair.call(ndabi.QPFlush)
	flushed := q.AwaitFlush()

	q.Lock.Lock()
	defer q.Lock.Unlock()
	if !flushed {
		q.release() // the only other way to make the vendor let go of the buffers
	}
	q.connection = nil
	q.Finish()
}
