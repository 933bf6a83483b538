//go:build linux

package ibv

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// answerLimit bounds the wait for answers that a peer sent before it disconnected.
const answerLimit = 100 * time.Millisecond

func (q *queuePair) ExplainFlush() (hardware.Confidence, error) {
	if q.device.traits.iwarp { // where every close flushes
		return hardware.Presumed, q.device.errDisconnected()
	}
	return hardware.Inferred, q.qp.explainSilence(q.device.errQPFailed())
}

// refused notes that the device has refused a post, though it was within
// every limit. Some do that once the connection has closed.
func (q *queuePair) refused(outcome verbs.Outcome) {
	err := outcome.Err()
	closed := errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.EINVAL) && q.device.traits.closedIsEINVAL
	if q.device.traits.iwarp && (q.IsConnecting() || closed) {
		q.Flushed()
	} else {
		q.End(hardware.Certain, q.device.cannot("post a request", err))
	}
}

func (q *queuePair) Removal() error { return q.device.removal() }

func (q *queuePair) Drain() {
	qp, connection := q.qp, q.endpoint
	qp.life.hold()
	q.device.work.Go(func() { q.drain(qp, connection) })
}

// drain ends the connection, which may be nil, and takes back every request.
func (q *queuePair) drain(qp *deviceQP, connection *endpoint) {
	d := q.device
	if connection != nil && d.traits.rxe && isClosed(connection.ended) {
		// A flush would drop the peer's last acknowledgements and refusals. rxe leaves
		// those to a kernel thread, which a disconnect can overtake.
		q.Await(answerLimit, func() bool { return q.Confidence() == hardware.Reported || !q.AwaitsAnswers() })
	}
	var failure error // of qp, before this side ended it
	if connection != nil && !d.traits.iwarp && qp.hasFailed() {
		failure = qp.explainSilence(d.errQPFailed())
	}
	if connection != nil && d.traits.iwarp {
		// A flush resets the TCP connection, and with it what the peer has yet to read.
		connection.disconnect()
		connection.awaitEnd(nil)
	}
	flushed := qp.flush() == nil
	if connection != nil {
		connection.disconnect()
	}
	flushed = flushed && q.awaitFlush(qp)
	if flushed {
		q.shared.dismiss(q)
	}
	d.takeEvents()
	d.manager.takeEvents() // among which is a removal, if that was the cause
	qp.life.release()

	q.Lock.Lock()
	defer q.Lock.Unlock()
	if failure != nil {
		q.End(hardware.Inferred, failure)
	}
	// siw raises the event also when the connection closes during a send, which then fails so.
	if q.fatalEvent && verbs.Status(q.FirstFailure) != verbs.LocalOperationError {
		q.End(hardware.Certain, d.explainEvent(verbs.EventQPFatal))
	}
	if flushed && d.traits.siw {
		q.ConfirmSilent()
	}
	q.Finish()
}

// awaitFlush reports whether the device has delivered all that it ever will.
func (q *queuePair) awaitFlush(qp *deviceQP) bool {
	if q.device.traits.siw { // which flushes within the call, or never
		return q.Await(0, func() bool { return true })
	}
	// The event that ends receiving follows the last completion, which AwaitFlush then delivers.
	received := q.shared == nil || q.Await(hardware.FlushLimit, func() bool { return !qp.receiving.Load() })
	return q.AwaitFlush() && received
}
