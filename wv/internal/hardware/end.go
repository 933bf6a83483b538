package hardware

import (
	"cmp"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const (
	// FlushLimit bounds the wait for completions that a device owes. A card takes
	// microseconds, but some drivers lose those of requests posted after a failure.
	FlushLimit = 2 * time.Second
	// silentLimit bounds the wait for unsignalled requests that no marker can follow.
	// They have no completions if they have succeeded.
	silentLimit = 12 * time.Millisecond
)

// ErrEnded is for a handshake whose queue pair has ended.
var ErrEnded = fault.New(nd.ConnectionAborted, "the queue pair has ended")

// A Confidence ranks the explanations of one end, which arrive by several ways and in any order.
type Confidence uint8

// The zero Confidence is that of a queue pair that has not ended.
const (
	Presumed Confidence = iota + 1 // the connection closed, as it does after any failure
	Inferred                       // the device's queue pair had failed by then
	Certain                        // the device said why
	Reported                       // the owner has a cause, or needs none
)

// ending is a queue pair's state from the first sign of its end until the owner's Drained.
type ending struct {
	confidence Confidence
	cause      error
	drained    bool

	connecting, flushedEarly bool // see SetConnecting
}

// HasEnded reports whether the queue pair has begun to end.
func (q *QueuePair) HasEnded() bool { return q.confidence != 0 }

// Confidence returns how well the queue pair's end is explained so far.
func (q *QueuePair) Confidence() Confidence { return q.confidence }

// Stop implements wv.QueuePair.
func (q *QueuePair) Stop() { q.End(Reported, nil) }

// Fail ends the connection over a request.
func (q *QueuePair) Fail(request *wv.Request, cause error) {
	request.Fail(nd.StatusOf(cause))
	q.Stop()
	q.owner.Failed(cause)
}

// Flushed notes that the device has given up on its queue pair, and not said why.
func (q *QueuePair) Flushed() {
	if q.connecting {
		q.flushedEarly = true
	} else if !q.HasEnded() {
		q.End(q.driver.ExplainFlush())
	}
}

// SetConnecting marks the start and the success of a Connect whose failure would flush the
// device's queue pair. A flush in between ends q only if the Connect succeeds.
func (q *QueuePair) SetConnecting(connecting bool) {
	if q.connecting = connecting; q.flushedEarly {
		q.Flushed()
	}
}

// IsConnecting reports whether such a Connect is under way.
func (q *QueuePair) IsConnecting() bool { return q.connecting }

// End starts the drain, once, and keeps the best cause. The owner hears of that only
// after the messages that came before.
func (q *QueuePair) End(confidence Confidence, cause error) {
	isFirst := !q.HasEnded()
	if confidence > q.confidence {
		q.confidence, q.cause = confidence, cause
	}
	if isFirst {
		q.driver.Drain()
	}
}

// Await delivers completions until isDone, which it calls under the lock. It reports
// false after limit, or if no completion can come. No lock is held.
func (q *QueuePair) Await(limit time.Duration, isDone func() bool) bool {
	const firstPause, longestPause = 20 * time.Microsecond, 10 * time.Millisecond
	deadline := time.Now().Add(limit)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		q.sendCQ.Deliver()
		q.receiveCQ.Deliver()
		q.Lock.Lock()
		broken := q.driver.Removal() != nil || q.sendCQ.broken.Load() || q.receiveCQ.broken.Load()
		done := !broken && isDone()
		q.Lock.Unlock()
		if done || broken || time.Now().After(deadline) {
			return done
		}
		time.Sleep(pause)
	}
}

// AwaitFlush reports whether the device has accounted for every request. No lock is held.
func (q *QueuePair) AwaitFlush() bool {
	owesNothing := func() bool {
		q.CoverSilent()
		return !q.markerWanted && !q.markerDue && !hasSignalled(q.Sends) && !q.AwaitsReceives()
	}
	return q.Await(FlushLimit, owesNothing) && q.Await(silentLimit, func() bool { return q.covered == q.Sends.Started })
}

func hasSignalled(w *wv.WorkQueue) bool {
	for number := w.Started; number != w.Done; number-- {
		if w.At(number-1).Mark&signalled != 0 {
			return true
		}
	}
	return false
}

// AwaitsReceives reports whether the device owes the completion of a Receive.
func (q *QueuePair) AwaitsReceives() bool { return hasSignalled(q.Receives) }

// AwaitsAnswers reports whether initiator requests are outstanding that may still succeed.
func (q *QueuePair) AwaitsAnswers() bool { return !q.faulted && q.Sends.Done != q.Sends.Started }

// ConfirmSilent takes the place of a marker on a device that would never flush one. Unless
// a request has failed, the unsignalled requests that the flush has passed over count as sent.
func (q *QueuePair) ConfirmSilent() {
	q.confirm(q.Sends.Started)
	q.report(nil)
}

// Finish gives the outstanding requests back to the owner. The device has let go of them.
func (q *QueuePair) Finish() {
	if q.confidence != Reported {
		q.owner.Failed(cmp.Or(q.driver.Removal(), q.cause))
	}
	for number := q.Sends.Done; number != q.Sends.Started; number++ {
		q.returnRoom(q.Sends.At(number))
	}
	if q.markerDue {
		q.sendCQ.room.give()
	}
	if q.setHeld(false); q.sendCQ.demands.Load() > 0 {
		q.sendCQ.armSoon() // for the queue pairs that wait for that room
	}
	q.drained = true
	q.owner.Drained()
}
