//go:build windows && !386

package ndspi

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/fifo"
)

// flushLimit bounds the wait for results that the vendor owes.
const flushLimit = 2 * time.Second

var (
	errPairEnded    = fault.New(nd.ConnectionAborted, "the queue pair has ended")
	errDisconnected = fault.New(nd.ConnectionDisconnected, "the peer disconnected, or is gone")
)

// ending is a queue pair's way from its first sign of an end to the owner's Drained.
type ending struct {
	begun, drained bool
	told           bool          // the owner needs no cause, or has one
	stopped        chan struct{} // closed once told is set
	cause          error         // nil while a flush is the only sign
	markerRefused  bool
	flushedShared  fifo.Queue // Receives of a shared queue, which must go back to the owner
}

func (q *queuePair) Stop() {
	if !q.ending.told {
		q.ending.told = true
		close(q.ending.stopped)
	}
	q.end(nil)
}

// fail ends the connection over a request. The lock is held.
func (q *queuePair) fail(request *wv.Request, cause error) {
	q.report()
	q.Stop()
	q.owner.Failed(cause)
	q.finishRequest(request, nd.StatusOf(cause))
	q.report()
}

// sawFlush notes that the vendor has ended the queue pair, for a reason that may come later.
func (q *queuePair) sawFlush() { q.end(nil) }

// sawRefusal notes that the vendor has refused a post, though it was within every
// limit. Request is nil for a marker.
func (q *queuePair) sawRefusal(request *wv.Request, status nd.Status) {
	switch {
	case status == nd.ConnectionInvalid || status == nd.Canceled || status == nd.ConnectionDisconnected:
		q.sawFlush()
	case request == nil || status == nd.DeviceRemoved:
		q.end(q.device.check(status, "post a request"))
	default:
		q.fail(request, q.device.check(status, "post %s", describe(request)))
	}
}

// end starts the drain, once, and keeps the first cause for the owner. It hears of
// that only after the messages that came before. The lock is held.
func (q *queuePair) end(cause error) {
	e := &q.ending
	if e.cause == nil {
		e.cause = cause
	}
	if !e.begun {
		e.begun = true
		go q.drain(q.object, q.connection)
	}
}

// drain ends the connection, which may be nil, and takes back every request.
func (q *queuePair) drain(pair *object, c *connection) {
	q.lock.Lock()
	q.markEnd() // while the vendor is sure to take a post
	q.lock.Unlock()
	if c != nil {
		c.hangUp(q.ending.stopped)
	}
	_ = pair.call(ndabi.QPFlush)
	flushed := q.awaitFlush()

	q.lock.Lock()
	defer q.lock.Unlock()
	if !flushed {
		q.release() // the only other way to make the vendor let go of the buffers
	}
	q.finish()
}

// awaitFlush delivers results until the vendor owes none, and reports whether it got that far.
func (q *queuePair) awaitFlush() bool {
	const firstPause, longestPause = 50 * time.Microsecond, 10 * time.Millisecond
	deadline := time.Now().Add(flushLimit)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		q.sendCQ.Poll()
		if q.receiveCQ != q.sendCQ {
			q.receiveCQ.Poll()
		}
		switch flushed, mayBe := q.checkFlush(); {
		case flushed:
			return true
		case mayBe && pause == longestPause: // Silence for this long is the best sign that there is.
			return false
		case q.device.removed.Load() || q.sendCQ.broken.Load() || q.receiveCQ.broken.Load():
			return false
		case time.Now().After(deadline):
			q.device.log.Warn("the adapter has not flushed every request", "waited", flushLimit)
			return false
		}
		time.Sleep(pause)
	}
}

// markEnd posts a marker if the latest requests are silent. The lock is held.
func (q *queuePair) markEnd() {
	if s := &q.sends; s.posted.First != nil && s.silent > 0 && !q.ending.markerRefused {
		q.ending.markerRefused = q.postMarker().Failed()
	}
}

// checkFlush reports whether every request is accounted for, or else whether only silent
// ones are left that no marker can follow. Those count as canceled, though they may have succeeded.
func (q *queuePair) checkFlush() (flushed, mayBe bool) {
	q.lock.Lock()
	defer q.lock.Unlock()
	q.markEnd()
	s := &q.sends
	if s.marking || q.receives.First != nil {
		return false, false
	}
	left := 0
	for request := s.posted.First; request != nil; request = request.Next {
		left++
	}
	return left == 0, q.ending.markerRefused && left <= s.silent
}

// finish lets go of the requests. The lock is held.
func (q *queuePair) finish() {
	e := &q.ending
	e.drained = true
	switch {
	case e.told:
	case q.device.removed.Load():
		q.owner.Failed(q.device.noteRemoval())
	case e.cause != nil:
		q.owner.Failed(e.cause)
	default:
		q.owner.Failed(fault.New(nd.ConnectionAborted,
			"%s flushed the queue pair and gave no reason; a request of the peer's may have been refused", q.device.name))
	}
	for request := e.flushedShared.Pop(); request != nil; request = e.flushedShared.Pop() {
		q.finishRequest(request, nd.Canceled)
	}
	q.report()
	q.sendCQ.giveRoom(q.sends.hidden)
	q.sends, q.receives, q.connection = sendQueue{}, fifo.Queue{}, nil
	q.owner.Drained()
}
