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

// A Link moves the messages of one queue pair. No method blocks, and all but
// Ready run under the queue pair's lock. It calls back the exported methods of
// QueuePair, and stops once Ended is true.
type Link interface {
	Mover
	// Ready reports cheaply, without the lock, whether a pass might find work.
	// It may be called after End.
	Ready() bool
	// Sleep arranges for a call of Serve when there is work, until Wake.
	Sleep()
	Wake()
	// End tells the peer and lets go of the queue pair. It must Recheck any
	// memory that it still touches.
	End(end End)
}

// A Mover is the part of a Link that touches registered memory. A fault there may
// end a call at any copy, after which the link gets only End.
type Mover interface {
	// Receive and Transmit move a bounded amount, and report whether any. One that
	// leaves work which no event will announce calls Again. Posted is the run whose
	// post is calling, or nil. A link may hold such a run back until the next call
	// without one, but must then be Ready soon, and call Again in Sleep.
	Receive() bool
	Transmit(posted *wv.Request) bool
}

// A LendingLink is a Link whose peer may touch memory for a short while after End.
type LendingLink interface {
	// AwaitRecall returns once that is over. No lock is held.
	AwaitRecall()
}

type pairState uint8

const (
	unlinked pairState = iota
	linked
	ending // until the pass is over
	ended
)

// A QueuePair is a software wv.QueuePair.
type QueuePair struct {
	owner  wv.QueuePairOwner
	device *Device
	keys   *keyTable
	cqs    []*completionQueue // one or two
	serve  func()             // the body of schedule's goroutine, made once

	polled     atomic.Bool // changes under the lock
	again      atomic.Bool // a pass is due, whatever the link says
	scheduled  atomic.Bool // a goroutine is on its way to run one
	unreported cpu.Hint    // initiator requests may have completed
	active     cpu.Hint    // has moved data since the watchdog last looked

	mu    *sync.Mutex // the owner's; guards the rest
	link  Link        // set once, before the pair is first polled
	mover Mover       // the link, or its guard
	state pairState
	outbound
	inbound
	responder
	traffic traffic

	// The regions that last passed a check for reading and for writing.
	lastSource, lastSink checkedRegion
	isKeyUser            bool // in the key table
	nextKeyUser          *QueuePair

	end     End
	cause   error // nil if the owner asked for the end
	culprit *wv.Request
}

// CreateQueuePair implements wv.Device.
func (d *Device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := &QueuePair{mu: config.Lock, owner: config.Owner, device: d, keys: &d.keys}
	q.requests.clear()
	q.receives.clear()
	q.response.init(OpResponse)
	q.write.init(wv.OpWrite)
	q.srq, _ = config.SRQ.(*sharedReceiveQueue)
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
	q.link, q.mover, q.state, q.readLimit = link, link, linked, terms.Outbound
	q.receiveWait = cmp.Or(terms.Tuning.ReceiveWait, defaultReceiveWait)
	if q.keys.guards.needed.Load() {
		q.mover = guard{q}
	}
	q.responses = make([]dueResponse, terms.Inbound+1) // one more, for iWARP's ready signal
	q.inboundLimit = terms.Inbound
	q.noteRecent()
	link.Sleep()
	return nil
}

// Ended reports whether the connection is over.
func (q *QueuePair) Ended() bool { return q.state >= ending }

// Close implements wv.QueuePair. The end has freed all else.
func (q *QueuePair) Close() error {
	if link, ok := q.link.(LendingLink); ok {
		link.AwaitRecall()
	}
	q.keys.awaitPasses() // which takes q off the table's list
	q.device.counters.remove(q)
	return nil
}
