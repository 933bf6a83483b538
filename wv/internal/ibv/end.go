//go:build linux

package ibv

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// flushLimit bounds the wait for completions that a device owes. A card takes
// microseconds, but some drivers lose those of requests posted after a failure.
const flushLimit = 2 * time.Second

// answerLimit bounds the wait for answers that a peer sent before it disconnected.
const answerLimit = 100 * time.Millisecond

// A confidence ranks explanations of one end, which arrive by several ways and
// in any order.
type confidence uint8

const (
	presumed confidence = iota + 1 // the connection closed, as it does after any failure
	inferred                       // the channel had failed by then
	certain                        // the device said why
)

// ending is a queue pair's way from its first sign of an end to the owner's Drained.
type ending struct {
	begun, drained bool
	told           bool // the owner needs no cause, or has one
	flushedEarly   bool // the channel failed while dialing, which ends it only if that succeeds
	cause          error
	confidence     confidence
}

func (q *queuePair) Stop() {
	q.ending.told = true
	q.end(0, nil)
}

// fail ends the connection over a request. The lock is held.
func (q *queuePair) fail(request *wv.Request, cause error) {
	q.report()
	q.Stop()
	q.owner.Failed(cause)
	q.finishRequest(request, nd.StatusOf(cause))
	q.report()
}

// sawFlush notes that the channel has failed, for no reason that it gave.
func (q *queuePair) sawFlush() {
	switch {
	case q.dialing:
		q.ending.flushedEarly = true
	case q.ending.begun: // which is the reason
	case q.device.traits.iwarp: // where every close flushes
		q.end(presumed, q.device.errDisconnected())
	default:
		q.end(inferred, q.channel.explainSilence(q.device.errChannelFailed()))
	}
}

// sawRefusal notes that the device has refused a post, though it was within
// every limit. Some do that once the connection has closed.
func (q *queuePair) sawRefusal(err error) {
	closed := errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.EINVAL) && q.device.traits.closedIsEINVAL
	if q.device.traits.iwarp && (q.dialing || closed) {
		q.sawFlush()
	} else {
		q.end(certain, q.device.cannot("post a request", err))
	}
}

// end starts the drain, once, and keeps the best cause for the owner. It hears
// of that only after the messages that came before. The lock is held.
func (q *queuePair) end(c confidence, cause error) {
	e := &q.ending
	if c > e.confidence {
		e.confidence, e.cause = c, cause
	}
	if e.begun {
		return
	}
	e.begun = true
	ch, connection := q.channel, q.endpoint
	ch.life.hold()
	q.device.work.Go(func() { q.drain(ch, connection) })
}

// drain ends the connection, which may be nil, and takes back every request.
func (q *queuePair) drain(ch *channel, connection *endpoint) {
	d := q.device
	if connection != nil && d.traits.rxe && isClosed(connection.ended) {
		q.awaitAnswers()
	}
	var failure error // of the channel, before this side ended it
	if connection != nil && !d.traits.iwarp && ch.hasFailed() {
		failure = ch.explainSilence(d.errChannelFailed())
	}
	if connection != nil && d.traits.iwarp {
		// A flush resets the TCP connection, and with it what the peer has yet to read.
		connection.hangUp()
		connection.awaitEnd(nil)
	}
	flushed := ch.flush() == nil
	if connection != nil {
		connection.hangUp()
	}
	flushed = flushed && q.awaitFlush(ch)
	d.takeEvents()
	d.manager.takeEvents() // among which is a removal, if that was the cause
	ch.life.release()

	q.lock.Lock()
	defer q.lock.Unlock()
	if failure != nil {
		q.end(inferred, failure)
	}
	if flushed && d.traits.siw {
		q.settleTail()
	}
	q.finish()
}

// awaitAnswers lets the peer's last acknowledgements and refusals take effect before a
// flush drops them. rxe leaves them to a kernel thread, which a disconnect can overtake.
func (q *queuePair) awaitAnswers() {
	isAnswered := func() bool {
		q.sendCQ.deliver()
		q.lock.Lock()
		defer q.lock.Unlock()
		s := &q.sends
		return q.ending.told || s.faulted || s.due == 0 && s.run == 0
	}
	var pause backoff
	for deadline := time.Now().Add(answerLimit); !isAnswered() && time.Now().Before(deadline); {
		time.Sleep(pause.next())
	}
}

// awaitFlush delivers completions until the channel owes none, and reports
// whether it got that far.
func (q *queuePair) awaitFlush(ch *channel) bool {
	var pause backoff
	for deadline := time.Now().Add(flushLimit); ; time.Sleep(pause.next()) {
		receiving := q.shared != nil && ch.receiving.Load() // first, as the event follows the completions
		for _, c := range q.completionQueues() {
			c.deliver()
		}
		switch {
		case q.device.isGone() || q.sendCQ.broken.Load() || q.receiveCQ.broken.Load():
			return false
		case q.device.traits.siw: // which flushes within the call, or never
			return true
		case q.isFlushed() && !receiving:
			return true
		case time.Now().After(deadline):
			return false
		}
	}
}

func (q *queuePair) isFlushed() bool {
	q.lock.Lock()
	defer q.lock.Unlock()
	s := &q.sends
	if s.run > 0 && !s.faulted {
		// Only a later completion can show that the last requests succeeded.
		if _, err := q.postMarker(); err == nil {
			return false
		}
		s.faulted = true
	}
	return s.due == 0 && q.receives.due == 0
}

// settleTail stands in for a marker on siw, which would never flush one. What
// its flush has passed over is sent, up to a request that it has lost.
func (q *queuePair) settleTail() {
	s := &q.sends
	lost := s.settled
	for lost != s.next && s.at(lost).request != nil && s.at(lost).signal == unsignalled {
		lost++
	}
	q.settle(lost)
}

// finish lets go of the requests. The lock is held.
func (q *queuePair) finish() {
	e, s := &q.ending, &q.sends
	q.report()
	e.drained = true
	q.shared.dismiss(q.channel)
	if !e.told {
		if q.device.isGone() {
			e.cause = q.device.errRemoved()
		}
		q.owner.Failed(e.cause)
	}
	for _, request := range q.receives.flushed {
		q.finishRequest(request, nd.Canceled)
	}
	q.report()
	if s.held != nil {
		q.sendCQ.holders.Add(-1)
	}
	if s.hidden > 0 {
		q.sendCQ.room.give(s.hidden)
		q.sendCQ.nudge()
	}
	q.sends, q.receives = sendQueue{}, receiveQueue{}
	q.owner.Drained()
}
