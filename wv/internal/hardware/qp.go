package hardware

import (
	"math"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A QPDriver is a device's queue pair. The queue pair's lock is held in every call.
type QPDriver interface {
	// PostSend and PostReceive give the device the requests from Started on, as far as they can go.
	PostSend()
	PostReceive()
	// PostMarker posts a signalled Write of no bytes, and reports whether the device took
	// it. A refusal ends a queue pair that has not begun to end.
	PostMarker(id WorkID) bool
	// Succeeded follows the success of a signalled initiator request, other than a Send or Write.
	Succeeded(request *wv.Request)
	// Explain returns why a request has failed, or nil if the device has only flushed it.
	Explain(request *wv.Request, c *Completion) error
	// ExplainFlush returns why the device may have given up on the queue pair without a word.
	ExplainFlush() (Confidence, error)
	// Drain starts a goroutine that ends the connection, has the device flush its queue
	// pair, and calls AwaitFlush and Finish.
	Drain()
	// Removal returns an error once the device is gone.
	Removal() error
}

// A QueuePair implements the Stop and CollectSilent of wv.QueuePair. Its methods need
// Lock held, unless they say otherwise.
type QueuePair struct {
	Lock            *mutex.Mutex // the owner's; guards all that changes
	Sends, Receives *wv.WorkQueue

	driver            QPDriver
	owner             wv.QueuePairOwner
	sendCQ, receiveCQ *CompletionQueue
	shared            *SharedQueue // may be nil
	route             *Route       // whose completions count

	sendState
	ending
}

// Init prepares q. The queues in config embed the types of this package.
func (q *QueuePair) Init(driver QPDriver, config *wv.QueuePairConfig) {
	type embedsCQ interface{ completionQueue() *CompletionQueue }
	q.Lock, q.Sends, q.Receives, q.driver, q.owner = config.Lock, config.Sends, config.Receives, driver, config.Owner
	q.sendCQ, q.receiveCQ = config.InitiatorCQ.(embedsCQ).completionQueue(), config.ReceiveCQ.(embedsCQ).completionQueue()
	if srq, ok := config.SRQ.(interface{ sharedQueue() *SharedQueue }); ok {
		q.shared = srq.sharedQueue()
	}
	q.signalInterval = uint64(min(max(1, config.InitiatorDepth/2), maxSignalInterval))
	for op := range q.SignalFrom {
		q.SignalFrom[op] = math.MaxInt
	}
}

// Use changes to the device's queue pair of route, and posts the outstanding Receives there.
// It ends a Connect that has failed.
func (q *QueuePair) Use(route *Route) {
	q.connecting, q.flushedEarly = false, false
	if q.shared != nil && q.Receives.Done != q.Receives.Started {
		q.End(Certain, fault.New(nd.ConnectionAborted, "a failed Connect broke off a message"))
		return
	}
	q.route, q.Receives.Started = route, q.Receives.Done
	q.driver.PostReceive()
}

// CanReceive reports whether the receive queue has a request for the device.
func (q *QueuePair) CanReceive() bool {
	return q.Receives.Started != q.Receives.Posted && !q.HasEnded()
}

// NextReceive returns that request. Once the device has taken it, the driver moves Started.
func (q *QueuePair) NextReceive() (*wv.Request, WorkID) {
	r := q.Receives.At(q.Receives.Started)
	r.Mark = signalled
	return r, newID(receiveQueue, q.Receives.Started)
}

// complete takes completions, and reports false if they are too late for q. No lock of q's is held.
func (q *QueuePair) complete(route *Route, completions []Completion, poll *wv.Poll) bool {
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if route != q.route || q.drained {
		return false
	}
	for i := range completions {
		switch c := &completions[i]; c.ID.queue() {
		case initiatorQueue:
			q.completeSend(c)
		case markerQueue:
			q.completeMarker(c)
		case receiveQueue:
			if number := c.ID.numberFrom(q.Receives.Done); number < q.Receives.Started {
				q.completeReceive(q.Receives.At(number), c)
			}
		default:
			q.completeShared(c, poll)
		}
	}
	q.report(poll)
	if q.held && !q.awaitsRoom {
		q.Resume()
	}
	return true
}

func (q *QueuePair) completeReceive(r *wv.Request, c *Completion) {
	if c.Status != 0 {
		q.completeFailure(r, c)
		return
	}
	r.Mark = succeeded
	r.SetReceived(int(c.Length), true) // No completion says whether it was solicited.
	if c.HasImmediate {
		r.SetImmediate(c.Immediate)
	}
}

// completeShared moves a shared Receive to the receive queue. One that has failed keeps
// its slot there until the drain, so any that find no slot then go back to the device.
func (q *QueuePair) completeShared(c *Completion, poll *wv.Poll) {
	if q.Receives.IsFull() {
		q.report(poll)
	}
	if q.Receives.IsFull() {
		repostShared(*c)
	} else if r := q.shared.take(uint32(c.ID), q); r != nil {
		q.completeReceive(r, c)
	}
}

func (q *QueuePair) completeFailure(r *wv.Request, c *Completion) {
	r.Mark = failed
	if cause := q.driver.Explain(r, c); cause != nil {
		q.Fail(r, cause)
	} else {
		q.Flushed()
	}
}

// report moves Done past the requests that are known to have succeeded, and tells the owner.
func (q *QueuePair) report(poll *wv.Poll) {
	advance(q.Sends, q.confirmed)
	advance(q.Receives, 0)
	q.owner.Completed(poll)
}

// advance takes the unsignalled requests before confirmed for successes.
func advance(w *wv.WorkQueue, confirmed uint64) {
	done := w.Done
	for ; done != w.Started; done++ {
		if mark := w.At(done).Mark; mark != succeeded && (mark != 0 || done >= confirmed) {
			break
		}
	}
	w.Done = done
}
