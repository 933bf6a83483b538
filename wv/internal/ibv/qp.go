//go:build linux

package ibv

import (
	"math/bits"
	"sync"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/fifo"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

type queuePair struct {
	device            *device
	owner             wv.QueuePairOwner
	sendCQ, receiveCQ *completionQueue
	shared            *sharedQueue // may be nil
	size              verbs.QPSize
	inline            *byte // where the owner keeps inline data

	lock     *sync.Mutex // the owner's; guards the rest
	channel  *channel
	sends    sendQueue
	receives receiveQueue
	// The runs for the next report, which are empty whenever the lock is free.
	initiated, received fifo.Queue

	dialing   bool      // an iWARP Connect is under way, whose failure flushes the channel
	accepting *endpoint // while an Accept is under way
	endpoint  *endpoint // once connected
	ending    ending
}

// A workID is what a completion tells of its request: a kind, and a number
// within that kind.
type workID uint64

type workKind uint32

const (
	sendWork    workKind = iota // numbered in posting order
	receiveWork                 // likewise, or by its slot in an SRQ
	markerWork                  // has the number of the next request
)

func newID(kind workKind, number uint32) uint64 { return uint64(kind)<<32 | uint64(number) }

func (id workID) kind() workKind { return workKind(id >> 32) }
func (id workID) number() uint32 { return uint32(id) }

func (d *device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := newQueuePair(d, config)
	ch, err := q.newChannel()
	if err != nil {
		return nil, err
	}
	q.lock.Lock()
	defer q.lock.Unlock()
	q.use(ch)
	return q, nil
}

func newQueuePair(d *device, config wv.QueuePairConfig) *queuePair {
	q := &queuePair{
		device: d, owner: config.Owner, lock: config.Lock, inline: config.InlineRoom,
		sendCQ: config.InitiatorCQ.(*completionQueue), receiveCQ: config.ReceiveCQ.(*completionQueue),
		size: verbs.QPSize{
			SendDepth: uint32(config.InitiatorDepth + markerSlots),
			SendSGE:   uint32(max(1, config.MaxInitiatorSge)),
			Inline:    uint32(config.InlineSize),
		},
	}
	q.sends.init(config.InitiatorDepth, d.traits)
	if config.SRQ != nil {
		q.shared = config.SRQ.(*sharedQueue)
	} else {
		q.size.ReceiveDepth, q.size.ReceiveSGE = uint32(max(1, config.ReceiveDepth)), uint32(max(1, config.MaxReceiveSge))
		q.receives.requests = make([]*wv.Request, ringSize(config.ReceiveDepth))
	}
	return q
}

// ringSize returns a power of two, so that numbers index a ring as they wrap.
func ringSize(depth int) int { return 1 << bits.Len(uint(max(1, depth)-1)) }

// use makes ch the channel that requests go to.
func (q *queuePair) use(ch *channel) {
	q.channel = ch
	q.sends.sender = ch.qp.NewSender(&ch.pins, min(int(q.size.SendDepth), q.device.traits.batchLimit()), int(q.size.SendSGE))
	if q.device.traits.software() {
		q.sends.sender.UseDoorbellCommand()
	}
	if q.inline != nil {
		ch.pins.Pin(q.inline)
	}
	if q.shared == nil {
		q.receives.receiver = ch.qp.NewReceiver(&ch.pins, int(q.size.ReceiveSGE))
	}
}

func (q *queuePair) completionQueues() []*completionQueue {
	if q.sendCQ == q.receiveCQ {
		return []*completionQueue{q.sendCQ}
	}
	return []*completionQueue{q.sendCQ, q.receiveCQ}
}

// complete takes completions that ch has reported.
func (q *queuePair) complete(ch *channel, completions []verbs.Completion) {
	q.lock.Lock()
	if ch == q.channel && !q.ending.drained {
		for i := range completions {
			c := &completions[i]
			switch id := workID(c.ID); id.kind() {
			case sendWork:
				q.completeSend(id.number(), c)
			case receiveWork:
				q.completeReceive(id.number(), c)
			case markerWork:
				q.completeMarker(id.number(), c)
			}
		}
		q.report()
		if q.sends.held != nil && !q.sends.starved {
			q.resume()
		}
	}
	q.lock.Unlock()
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

// Progress leaves all to the device, and to polls of the completion queues.
func (q *queuePair) Progress(int) (_, _ *wv.Request, _ bool) { return nil, nil, false }

func (q *queuePair) Close() error {
	q.lock.Lock()
	ch := q.channel
	q.channel = nil
	q.lock.Unlock()
	return ch.life.close()
}
