package soft

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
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
	owner  wv.QueuePairOwner
	device *Device
	cqs    []*completionQueue // one or two
	serve  func()             // the body of schedule's goroutine, made once

	polled    atomic.Bool // changes under the lock
	again     atomic.Bool // a pass is due, whatever the link says
	scheduled atomic.Bool // a goroutine is on its way to run one
	active    cpu.Hint    // has moved data since the watchdog last looked

	mu    *sync.Mutex // the owner's; guards the rest
	link  Link        // set once, before the pair is first polled
	state pairState
	guard guard

	access    access
	requester Requester
	receiver  Receiver
	responder Responder
	ending    Ending
}

// CreateQueuePair implements wv.Device.
func (d *Device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := &QueuePair{mu: config.Lock, owner: config.Owner, device: d}
	q.access = access{table: &d.keys, lock: q.mu}
	q.ending.sends = config.Sends
	q.requester = Requester{queue: config.Sends, access: &q.access, ending: &q.ending, windows: windowWork{pair: q}}
	q.receiver = Receiver{queue: config.Receives, access: &q.access, pair: q}
	q.receiver.srq, _ = config.SRQ.(*sharedReceiveQueue)
	q.responder = Responder{access: &q.access, ending: &q.ending}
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

// Parts returns the parts for the pair's link.
func (q *QueuePair) Parts() Parts { return Parts{&q.requester, &q.receiver, &q.responder, &q.ending} }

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
	q.link, q.state = link, linked
	q.requester.readLimit = terms.Outbound
	q.receiver.patience = cmp.Or(terms.Tuning.ReceiveWait, defaultReceiveWait)
	q.responder.limit = terms.Inbound
	q.responder.due = make([]Response, terms.Inbound+1) // one more, for iWARP's ready signal
	q.noteRecent()
	link.Sleep()
	return nil
}

// Stop implements wv.QueuePair.
func (q *QueuePair) Stop() {
	if q.state == linked && !q.guard.isEntered && q.requester.HasWaiting() {
		q.flush()
	}
	q.ending.begin(End{}, nil, nil)
	if !q.guard.isEntered { // or else the pass will
		q.finish()
	}
}

// flush transmits the posts that the link has held back.
func (q *QueuePair) flush() {
	defer q.guard.recoverFault()
	q.guard.enter()
	q.link.Transmit(false)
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
	e := &q.ending
	if q.link != nil {
		q.link.End(e.end)
	}
	q.receiver.stopWaiting()
	q.receiver.timer.Stop()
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
