//go:build windows && !386

package ndspi

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

type completionQueue struct {
	hardware.CompletionQueue
	device  *device
	object  *object
	results *[hardware.PollBatch]ndabi.Result
	pins    runtime.Pinner

	pending  [nd.NotifySolicited + 1]atomic.Bool   // the types that have a Notify under way
	wanted   [nd.NotifySolicited + 1]chan struct{} // for the goroutine of each type, once that runs
	notifies sync.WaitGroup
	open     context.Context
	cancel   context.CancelFunc
}

func (d *device) CreateCompletionQueue(depth int, affinity nd.Affinity, owner wv.CompletionQueueOwner) (wv.CompletionQueue, error) {
	created, status := d.adapter.create(ndabi.AdapterCreateCompletionQueue, &ndabi.IIDCompletionQueue,
		d.file(), uintptr(depth+d.hiddenRoom), uintptr(affinity.Group), uintptr(affinity.Mask))
	if err := d.check(status, "create a completion queue of depth %d", depth); err != nil {
		return nil, err
	}
	c := &completionQueue{device: d, object: created, results: new([hardware.PollBatch]ndabi.Result)}
	c.open, c.cancel = context.WithCancel(context.Background())
	c.pins.Pin(c.results)
	c.Init(c, owner, depth, d.hiddenRoom)
	return c, nil
}

// TakeCompletions ignores the vendor's RequestType, which a failed result may lack.
func (c *completionQueue) TakeCompletions(batch *[hardware.PollBatch]hardware.Completion) int {
	count := min(int(c.object.invoke(ndabi.CQGetResults, address(c.results), hardware.PollBatch)), hardware.PollBatch)
	for i, r := range c.results[:count] {
		batch[i] = hardware.Completion{
			ID: hardware.WorkID(r.RequestContext), QueuePair: uint64(r.QueuePairContext), Status: uint32(r.Status), Length: r.BytesTransferred,
		}
	}
	return count
}

// RequestEvent calls Notify on a goroutine, since a vendor may wait in that call. The
// delay loses nothing: a Notify covers the results since GetResults last emptied the queue.
func (c *completionQueue) RequestEvent(awaited nd.NotifyType) {
	if awaited == nd.NotifyErrors {
		awaited = nd.NotifySolicited // which includes the results that fail
	}
	if c.pending[nd.NotifyAny].Load() || c.pending[awaited].Swap(true) {
		return
	}
	if c.wanted[awaited] == nil {
		c.wanted[awaited] = make(chan struct{}, 1)
		c.startNotifier(awaited)
	}
	c.wanted[awaited] <- struct{}{}
}

func (c *completionQueue) startNotifier(event nd.NotifyType) {
	background.GoIn(&c.notifies, func() { c.serveNotifies(event) })
}

func (c *completionQueue) serveNotifies(event nd.NotifyType) {
	port := c.device.port
	call := port.newRepeatedCall(c.object)
	defer port.forget(call)
	for {
		select {
		case <-c.wanted[event]:
			port.repeat(call, ndabi.CQNotify, uintptr(event))
			c.notified(event, call.await(c.open))
		case <-c.open.Done():
			return
		}
	}
}

func (c *completionQueue) notified(event nd.NotifyType, status nd.Status) {
	c.pending[event].Store(false)
	switch status {
	case nd.Success, nd.Canceled: // Windows cancels the calls of a thread that ends.
	case nd.BufferOverflow, nd.DataOverrun:
		c.Fail(fault.New(nd.BufferOverflow, "the completion queue overran its depth; make it as deep as all the queues that report to it"))
	default:
		c.Fail(c.device.check(status, "watch a completion queue"))
	}
	c.Notified()
}

func (c *completionQueue) SetSize(entries int) error {
	return c.device.check(c.object.call(ndabi.CQResize, uintptr(entries)), "resize a completion queue to a depth of %d", entries-c.device.hiddenRoom)
}

func (c *completionQueue) Affinity() (affinity nd.Affinity, _ error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	status := c.object.call(ndabi.CQGetNotifyAffinity, pin(&pins, &affinity.Group), pin(&pins, &affinity.Mask))
	return affinity, c.device.check(status, "tell which processors take a completion queue's interrupts")
}

func (c *completionQueue) Destroy() error {
	c.cancel()
	c.notifies.Wait()
	c.object.release()
	c.pins.Unpin()
	return nil
}
