//go:build windows && !386

package ndspi

import (
	"fmt"
	"sync"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/fifo"
)

type queuePair struct {
	device            *device
	owner             wv.QueuePairOwner
	id                uintptr // its context, which no other has, since results may outlive it
	sendCQ, receiveCQ *completionQueue
	shared            *sharedQueue // may be nil

	lock     *sync.Mutex // the owner's; guards the rest
	object   *object     // nil once released
	sges     sgeList
	sends    sendQueue
	receives fifo.Queue // those that the vendor has, oldest first
	// The runs for the next report, which are empty whenever the lock is free.
	initiated, received fifo.Queue

	connection *connection // from a Connect's success, or an Accept's start
	ending     ending
}

func (d *device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := &queuePair{
		device: d, owner: config.Owner, id: d.lastPairID.Add(1), lock: config.Lock,
		sendCQ: config.InitiatorCQ.(*completionQueue), receiveCQ: config.ReceiveCQ.(*completionQueue),
		sends: sendQueue{depth: config.InitiatorDepth}, ending: ending{stopped: make(chan struct{})},
	}
	receiveCQ, sendCQ := address(q.receiveCQ.object), address(q.sendCQ.object)
	sendDepth, sendSge, inlineSize := uintptr(config.InitiatorDepth+markerSlots), max(1, config.MaxInitiatorSge), uintptr(config.InlineSize)
	var status nd.Status
	if config.SRQ != nil {
		q.shared = config.SRQ.(*sharedQueue)
		q.object, status = d.adapter.create(ndabi.AdapterCreateQueuePairWithSrq, &ndabi.IIDQueuePair,
			receiveCQ, sendCQ, address(q.shared.object), q.id, sendDepth, uintptr(sendSge), inlineSize)
	} else {
		q.object, status = d.adapter.create(ndabi.AdapterCreateQueuePair, &ndabi.IIDQueuePair,
			receiveCQ, sendCQ, q.id, uintptr(config.ReceiveDepth), sendDepth, uintptr(config.MaxReceiveSge), uintptr(sendSge), inlineSize)
	}
	err := d.check(status, "create a queue pair for %d Receives and %d other requests, with %d inline bytes",
		config.ReceiveDepth, config.InitiatorDepth, config.InlineSize)
	if err != nil {
		return nil, err
	}
	q.sges.init(max(sendSge, config.MaxReceiveSge))
	q.sendCQ.attach(q)
	q.receiveCQ.attach(q)
	if q.shared != nil {
		q.shared.countPairs(q.receiveCQ, 1)
	}
	return q, nil
}

// The context of a request is one of these, with a number in the bits above it.
// The vendor's RequestType is not needed then, which a failed result may lack.
const (
	sendContext uintptr = iota
	markerContext
	receiveContext
	contextKinds = 4
)

// complete takes results, which come in the order of each queue's posts.
func (q *queuePair) complete(results []ndabi.Result) {
	q.lock.Lock()
	defer q.lock.Unlock()
	for i := range results {
		result := &results[i]
		switch context := result.RequestContext; {
		case context>>32 != 0 && q.ending.drained:
			q.shared.repost(context)
		case context>>32 != 0:
			q.completeReceive(q.shared.take(context), result)
		case q.ending.drained:
		case context%contextKinds == receiveContext:
			q.completeReceive(q.receives.Pop(), result)
		default:
			q.completeSend(context, result.Status)
		}
	}
	q.report()
}

func (q *queuePair) PostReceive(request *wv.Request) {
	if q.ending.begun {
		return
	}
	sges, count := q.sges.stage(request)
	if status := q.object.call(ndabi.QPReceive, receiveContext, sges, count); status.Failed() {
		q.sawRefusal(request, status)
		return
	}
	q.receives.Push(request)
}

func (q *queuePair) completeReceive(request *wv.Request, result *ndabi.Result) {
	if request == nil {
		return
	}
	if result.Status == nd.Success {
		request.Length, request.Solicited = int(result.BytesTransferred), true // ND2 does not say which were
	}
	q.settle(request, result.Status)
}

// settle gives a request the status of its result.
func (q *queuePair) settle(request *wv.Request, status nd.Status) {
	switch status {
	case nd.Success:
		q.finishRequest(request, status)
	case nd.Canceled: // The program hears of it once the cause is known.
		q.sawFlush()
		if request.Op == wv.OpReceive && q.shared != nil {
			q.ending.flushedShared.Push(request)
		}
	default:
		status = statusOfResult(request.Op, status)
		q.fail(request, q.device.errEnded(status, describe(request)+" failed"))
	}
}

func describe(request *wv.Request) string {
	switch request.Op {
	case wv.OpReceive, wv.OpSend, wv.OpRead, wv.OpWrite:
		return fmt.Sprintf("a %v of %d bytes", nd.RequestType(request.Op), request.Length)
	case wv.OpBind:
		return "a Bind"
	case wv.OpInvalidate:
		return "an Invalidate"
	}
	return "a request"
}

// finishRequest keeps a request for the next report.
func (q *queuePair) finishRequest(request *wv.Request, status nd.Status) {
	request.Status = status
	if request.Op == wv.OpReceive {
		q.received.Push(request)
	} else {
		q.initiated.Push(request)
	}
}

// report returns the finished requests to the owner.
func (q *queuePair) report() {
	if q.initiated.First != nil {
		q.owner.CompleteRun(q.initiated.TakeAll())
	}
	if q.received.First != nil {
		q.owner.CompleteRun(q.received.TakeAll())
	}
}

// retain returns the vendor's queue pair for a handshake, during which q may be closed.
func (q *queuePair) retain() (*object, error) {
	q.lock.Lock()
	defer q.lock.Unlock()
	if q.ending.begun {
		return nil, errPairEnded
	}
	q.object.retain()
	return q.object, nil
}

// release gives up the vendor's queue pair, if that has not happened. The lock is held.
func (q *queuePair) release() {
	if q.object != nil {
		q.object.release()
		q.object = nil
	}
}

func (q *queuePair) Close() error {
	q.lock.Lock()
	q.release()
	q.lock.Unlock()
	q.sendCQ.detach(q)
	q.receiveCQ.detach(q)
	if q.shared != nil {
		q.shared.countPairs(q.receiveCQ, -1)
	}
	q.sges.free()
	return nil
}
