package soft

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

type pairState uint8

const (
	unlinked pairState = iota
	linked
	ended
)

// A QueuePair is a software wv.QueuePair. It decides who runs the link, and when.
type QueuePair struct {
	owner   wv.QueuePairOwner
	device  *Device
	cqs     []*completionQueue // one or two
	entries [2]pollEntry       // for those
	serve   func()             // the body of schedule's goroutine, made once

	polled    cpu.Flag    // changes under the lock
	again     cpu.Flag    // a pass is due, whatever the link says
	scheduled atomic.Bool // a goroutine is on its way to run one
	active    cpu.Hint    // has moved data since the watchdog last looked

	mu    *mutex.Mutex // the owner's; guards the rest
	state pairState
	guard guard
	// These two are as wv.StreamDevice has set them.
	isStream bool
	supply   func(isPeerGone bool) bool
	// The link and its parts are set once, before the pair is first polled.
	link  Link
	parts *Parts

	sends, receives *wv.WorkQueue
	srq             *sharedReceiveQueue // may be nil
}

// CreateQueuePair implements wv.Device.
func (d *Device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := &QueuePair{mu: config.Lock, owner: config.Owner, device: d, sends: config.Sends, receives: config.Receives}
	q.srq, _ = config.SRQ.(*sharedReceiveQueue)
	config.Receives.SkipPostReceive = true
	q.initGuard()

	receive, _ := config.ReceiveCQ.(*completionQueue)
	initiator, _ := config.InitiatorCQ.(*completionQueue)
	q.cqs = []*completionQueue{receive}
	if initiator != receive {
		q.cqs = append(q.cqs, initiator)
	}
	q.serve = func() {
		defer d.serving.Done()
		q.scheduled.Store(false)
		q.Serve(nil)
	}
	d.counters.add(q)
	return q, nil
}

// Of returns the engine's type for a queue pair that it created.
func Of(pair wv.QueuePair) *QueuePair {
	q, _ := pair.(*QueuePair)
	return q
}

// Attach gives the pair its link and its terms. Start runs under the lock,
// and returns the link unless it fails.
func (q *QueuePair) Attach(terms wv.Terms, start func() (Link, error)) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.state != unlinked {
		return fault.New(nd.Canceled, "the queue pair has ended")
	}
	link, err := start()
	if err != nil {
		return err
	}
	q.link, q.parts, q.state = link, link.parts(), linked
	q.parts.init(q, terms)
	for i := range q.entries {
		q.entries[i].link, q.entries[i].pair = link, q
	}
	q.noteRecent()
	link.Sleep()
	return nil
}

// Stop implements wv.QueuePair.
func (q *QueuePair) Stop() {
	switch {
	case q.state == unlinked:
		q.state = ended
		q.owner.Drained()
	case q.state == ended:
	case q.guard.isEntered: // The pass will finish.
		q.parts.Ending.begin(End{}, nil, nil)
	default:
		q.flush()
		q.parts.Ending.end.Late = q.parts.Ending.cause
		q.parts.Ending.begin(End{}, nil, nil)
		q.finish()
	}
}

// flush transmits the posts that the link has held back.
func (q *QueuePair) flush() {
	defer q.guard.recoverFault()
	q.guard.enter()
	if q.parts.Requester.HasWaiting() {
		q.link.Transmit(false)
	}
	q.guard.leave()
}

// finish carries out the Ending, once.
func (q *QueuePair) finish() {
	if q.state == ended {
		return
	}
	q.state = ended
	q.stopPolling()
	for _, c := range q.cqs {
		c.recent.CompareAndSwap(q, nil)
	}
	e := &q.parts.Ending
	q.link.End(e.end)
	q.parts.Receiver.stopWaiting()
	q.parts.Receiver.timer.Stop()
	if e.cause != nil {
		if e.culprit != nil {
			e.culprit.Fail(nd.StatusOf(e.cause))
		}
		q.owner.Failed(e.cause)
	}
	q.owner.Drained()
}

// Close implements wv.QueuePair. The end has freed all else.
func (q *QueuePair) Close() error {
	if link, ok := q.link.(LendingLink); ok {
		link.AwaitRecall()
	}
	q.device.keys.awaitPasses() // which takes q off the table's list
	q.device.counters.remove(q)
	return nil
}
