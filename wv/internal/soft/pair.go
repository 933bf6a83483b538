package soft

import (
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A Link moves the messages of one queue pair. No method blocks, and all but
// Ready run under the queue pair's lock. It calls back the exported methods of
// QueuePair, and stops once Ended is true.
type Link interface {
	// Receive and Transmit move a bounded amount, and report whether any. One
	// that leaves work which no event will announce calls Again.
	Receive() bool
	Transmit() bool
	// Ready reports cheaply, without the lock, whether a pass might find work.
	// It may be called after End.
	Ready() bool
	// Sleep arranges for a call of Serve when there is work, until Wake.
	Sleep()
	Wake()
	// End tells the peer and lets go of the queue pair. The memory of the
	// last pass is no longer pinned.
	End(end End)
	expressLink
}

// A RestlessLink is a Link whose peer may touch memory for a short while after End.
type RestlessLink interface {
	// AwaitRest returns once that is over. No lock is held.
	AwaitRest()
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
	sealed.Impl
	mu     *sync.Mutex
	owner  express.Owner
	link   Link // set once, before the pair is first hot
	state  pairState
	inPass bool
	pins   []pin
	epoch  uint64 // counts the times that the pins were dropped

	outbound
	inbound
	traffic traffic

	hot     atomic.Bool
	again   atomic.Bool // a pass is due, whatever the link says
	active  atomic.Bool // has moved data since the watchdog last looked
	serving atomic.Bool // a goroutine is on its way to run a pass
	serve   func()      // that goroutine's body, made once
	cqs     []*completionQueue

	end     End
	cause   error // nil if the owner asked for the end
	culprit *wv.Request

	depth  int // of the initiator queue
	device *Device
}

// CreateQueuePair implements wv.Device.
func (d *Device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := &QueuePair{mu: config.Lock, owner: config.Owner.(express.Owner), device: d, depth: config.InitiatorDepth, pins: make([]pin, 0, 8)}
	q.shared, _ = config.SRQ.(*sharedQueue)
	receive, _ := config.ReceiveCQ.(*completionQueue)
	initiator, _ := config.InitiatorCQ.(*completionQueue)
	if q.cqs = []*completionQueue{receive}; initiator != receive {
		q.cqs = append(q.cqs, initiator)
	}
	q.serve = func() {
		defer d.serving.Done()
		q.serving.Store(false)
		q.Serve(nil)
	}
	d.ledger.enter(q)
	return q, nil
}

// Of returns the engine's type for a queue pair that it created.
func Of(pair wv.QueuePair) *QueuePair {
	q, _ := pair.(*QueuePair)
	return q
}

// Attach gives the pair its link and its read limits. Start runs under the lock,
// and returns the link unless it fails.
func (q *QueuePair) Attach(inbound, outbound int, start func() (Link, error)) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.state != unlinked {
		return fault.New(nd.Canceled, "the queue pair has ended")
	}
	link, err := start()
	if err != nil {
		return err
	}
	q.link, q.state, q.readLimit = link, linked, outbound
	q.owner.UseShortcuts(q, &q.receives)
	q.responses = make([]Response, inbound+1) // one more, for iWARP's ready signal
	q.inboundLimit = inbound
	q.noteRecent()
	link.Sleep()
	return nil
}

// Depth returns how many initiator requests may be outstanding.
func (q *QueuePair) Depth() int { return q.depth }

// Ended reports whether the connection is over.
func (q *QueuePair) Ended() bool { return q.state >= ending }

// PostSend implements wv.QueuePair.
func (q *QueuePair) PostSend(first, last *wv.Request) {
	q.waiting.Push(first, last)
	q.pass(false)
	q.settle()
}

// PostReceive implements wv.QueuePair.
func (q *QueuePair) PostReceive(request *wv.Request) {
	q.receives.Push(request, request)
	if q.starved {
		q.kick()
	}
}

// Stop implements wv.QueuePair.
func (q *QueuePair) Stop() {
	q.fail(End{}, nil, nil)
	if !q.inPass && q.state == ending {
		q.finish()
	}
}

// Close implements wv.QueuePair. The end has freed all else.
func (q *QueuePair) Close() error {
	if link, ok := q.link.(RestlessLink); ok {
		link.AwaitRest()
	}
	q.device.ledger.close(q)
	return nil
}

// finish carries out the end.
func (q *QueuePair) finish() {
	q.state = ended
	q.cool()
	for _, c := range q.cqs {
		c.recent.CompareAndSwap(q, nil)
	}
	if q.link != nil {
		q.link.End(q.end)
		q.unpin()
	}
	if q.cause != nil {
		if nd.StatusOf(q.cause) != nd.ConnectionDisconnected {
			q.traffic.errors++
		}
		q.owner.Failed(q.cause)
	}
	if q.culprit != nil {
		q.complete(q.culprit, nd.StatusOf(q.cause))
	}
	q.dropInbound()
	q.outbound = outbound{}
	q.owner.Drained()
}
