package soft

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// inbound is the state of a pair's receiving half. Each method here that returns
// nil or false has ended the connection, unless it says otherwise.
type inbound struct {
	receives express.FIFO
	shared   *sharedQueue // replaces receives

	receive       *wv.Request // that a Send is arriving in
	receiveCursor Cursor
	reading       bool // the response to the oldest Read has begun
	readCursor    Cursor
	writeCursor   Cursor
	inboundLimit  int

	starved      bool   // a Send waits for a Receive
	tookIn       uint64 // the epoch in which it last looked for one
	starvedSince time.Duration
	starvation   Timer
	inLine       bool // among the shared queue's waiters; guarded by its lock
}

// Starved reports whether a Send waits for a Receive. The link then reads no
// further, and gets a pass when one is posted.
func (q *QueuePair) Starved() bool { return q.starved }

// SendOffset returns how much of the arriving Send has been placed.
func (q *QueuePair) SendOffset() int {
	if q.receive == nil {
		return 0
	}
	return q.receiveCursor.Done
}

// PlaceSend returns where the next length bytes of the arriving Send go. It also
// returns nil if the pair is Starved.
func (q *QueuePair) PlaceSend(length int) *Cursor {
	c := &q.receiveCursor
	if q.receive == nil {
		if q.receive = q.takeReceive(); q.receive == nil {
			return nil
		}
		c.start(q.receive.SGEs, q.epoch-1)
	}
	r := q.receive
	if c.epoch != q.epoch {
		if err := q.holdBuffers(r); err != nil {
			q.fail(End{Refusal: BadReceive}, err, r)
			return nil
		}
		c.epoch = q.epoch
	}
	if length > r.Length-c.Done {
		q.Refuse(TooLong, "at least %d bytes arrived for a Receive of %d", c.Done+length, r.Length)
		q.culprit = r
		return nil
	}
	return c
}

// Received completes the Receive of the Send that has arrived.
func (q *QueuePair) Received(solicited bool) {
	r := q.receive
	q.receive, q.receiveCursor.rest = nil, nil
	q.traffic.received.count(q.receiveCursor.Done)
	q.owner.Complete(wv.Completion{Request: r, Length: q.receiveCursor.Done, Solicited: solicited})
}

func (q *QueuePair) takeReceive() (r *wv.Request) {
	if q.shared != nil {
		r = q.shared.take(q)
	} else {
		r = q.receives.Pop()
	}
	if r == nil {
		q.starve()
	}
	q.starved, q.tookIn = r == nil, q.epoch
	return r
}

// receivePass has the link receive. A starved Send must come up again in that. If
// the peer has taken it back, the pair gives up its place among those who wait.
func (q *QueuePair) receivePass() bool {
	began := q.epoch
	moved := q.link.Receive()
	if q.starved && q.tookIn < began {
		if q.starved = false; q.shared != nil {
			q.shared.leave(q)
		}
	}
	return moved
}

func (q *QueuePair) starve() {
	if q.device.Options.Strict {
		q.Refuse(NoReceive, "strict mode allows no wait")
		return
	}
	if q.shared != nil {
		return
	}
	if !q.starved {
		q.starvedSince = spin.Now()
	}
	left := receiveWait - (spin.Now() - q.starvedSince)
	if left <= 0 {
		q.Refuse(NoReceive, "it waited %v", receiveWait)
		return
	}
	q.starvation.Start(q, left, noop) // its pass comes back here
}

func noop() {}

// PlaceWrite returns where a piece of a peer's Write goes.
func (q *QueuePair) PlaceWrite(target Target) *Cursor {
	memory, refusal := q.resolve(target, RemoteWrite)
	if refusal != Accepted {
		q.refuseAccess(refusal, nd.RequestTypeWrite, target)
		return nil
	}
	q.writeCursor.rest = memory
	return &q.writeCursor
}

func (q *QueuePair) refuseAccess(refusal Refusal, op nd.RequestType, t Target) {
	q.Refuse(refusal, "the peer's %v named %d bytes at %#x with the key %#x", op, t.Length, t.Address, t.Key)
}

// QueueRead takes a peer's Read, whose memory is checked when its turn comes. A
// link's own signal is exempt from the limit.
func (q *QueuePair) QueueRead(read Response, exempt bool) bool {
	if q.responseCount >= q.inboundLimit && !exempt || q.responseCount == len(q.responses) {
		q.Refuse(TooManyReads, "the limit is %d", q.inboundLimit)
		return false
	}
	q.responses[(q.firstResponse+q.responseCount)%len(q.responses)] = read
	q.responseCount++
	return true
}

// ResponseOffset returns how much of the answer to the oldest Read has been placed.
func (q *QueuePair) ResponseOffset() int {
	if !q.reading {
		return 0
	}
	return q.readCursor.Done
}

// PlaceResponse returns where length bytes of the answer to the oldest Read go,
// if offset is where they belong and last says truly whether they end it.
func (q *QueuePair) PlaceResponse(offset uint64, length int, last bool) *Cursor {
	r, c := q.reads.Head, &q.readCursor
	if r == nil {
		q.Refuse(UnexpectedResponse, "%d bytes arrived, and there is none", length)
		return nil
	}
	if !q.reading {
		q.reading = true
		c.start(r.SGEs, q.epoch-1)
	}
	if r.Length == 0 && length > 0 {
		q.Refuse(UnexpectedResponse, "%d bytes arrived for an empty Read, as from Linux's siw while it is sending; read one byte instead", length)
		return nil
	}
	if left := r.Length - c.Done; offset != uint64(c.Done) || length > left || last && length < left {
		q.Refuse(UnexpectedResponse, "%d bytes arrived for offset %d, and the Read of %d has %d", length, offset, r.Length, c.Done)
		return nil
	}
	if c.epoch != q.epoch && !q.Rehold(r, nil) {
		return nil
	}
	c.epoch = q.epoch
	return c
}

// Responded completes the oldest Read.
func (q *QueuePair) Responded() {
	q.reading, q.readCursor.rest = false, nil
	q.readCount--
	q.traffic.received.count(q.readCursor.Done)
	q.complete(q.reads.Pop(), nd.Success)
}

// Invalidate shuts the window that a peer's Send names. Its Invalidate on this
// side then has nothing left to do.
func (q *QueuePair) Invalidate(key wv.Key) bool {
	g := q.hold(key)
	if g == nil || g.pair != q {
		q.Refuse(CannotInvalidate, "the key is %#x", key)
		return false
	}
	g.state.And(1<<keyShift - 1) // only this pair uses it, so there are no pins to await
	q.unpin()
	return true
}

// dropInbound lets go of the Receives. One from a shared queue must be returned.
func (q *QueuePair) dropInbound() {
	if q.shared != nil {
		if q.receive != nil && q.receive != q.culprit {
			q.complete(q.receive, nd.Canceled)
		}
		q.shared.leave(q)
	}
	q.starvation.Stop()
	q.receives, q.receive, q.starved = express.FIFO{}, nil, false
	q.receiveCursor, q.readCursor, q.writeCursor = Cursor{}, Cursor{}, Cursor{}
}
