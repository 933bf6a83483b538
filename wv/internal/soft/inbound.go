package soft

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

// inbound is the state of a pair's receiving half. Each method here that returns
// nil or false has ended the connection, unless it says otherwise.
type inbound struct {
	// Receives stay in one list from their post to their report. One of an SRQ
	// joins it when a Send needs it.
	receives   requestList
	lastFilled *wv.Request // or nil
	srq        *sharedReceiveQueue

	receive Message // the first that is not filled; its Request may be nil
	read    Message // the oldest
	write   remoteMessage

	lacksReceive bool
	lackingSince time.Duration // 0 once a Receive has been posted for the Send
	receiveWait  time.Duration
	receiveTimer Timer
	awaitsSRQ    bool // is among its waiters; guarded by its lock
}

// LacksReceive reports whether a Send waits for a Receive. The link then places no
// later request of the peer's. It gets a pass when a Receive is posted, and must
// offer the Send again in each.
func (q *QueuePair) LacksReceive() bool { return q.lacksReceive }

// SendOffset returns how much of the arriving Send has been placed.
func (q *QueuePair) SendOffset() int { return q.receive.Done }

// addReceive appends a Receive, which has no Next.
func (q *QueuePair) addReceive(r *wv.Request) {
	q.receives.append(r, r)
	if q.receive.Request == nil {
		q.receive.Request = r
	}
}

// PlaceSend returns where the next length bytes of the arriving Send go. It also
// returns nil if the pair LacksReceive.
func (q *QueuePair) PlaceSend(length int) *Message {
	m := &q.receive
	if m.Request == nil && q.srq != nil {
		if r := q.srq.take(q); r != nil {
			r.Next = nil
			q.addReceive(r)
		}
	}
	if m.Request == nil {
		q.awaitReceive()
		return nil
	}
	if q.isChecked(length) {
		return m
	}
	if sge := q.invalidSGE(m.Request); sge != nil {
		q.fail(End{Refusal: BadReceive}, q.explainSGE(m.Request, sge), m.Request)
		return nil
	}
	if length > m.Length-m.Done {
		q.Refuse(TooLong, "at least %d bytes arrived for a Receive of %d", m.Done+length, m.Length)
		q.culprit = m.Request
		return nil
	}
	return m
}

// isChecked reports whether the next Receive is known to take length more bytes.
func (q *QueuePair) isChecked(length int) bool {
	r := q.receive.Request
	return r != nil && length <= r.Length-q.receive.Done && q.lastSink.covers(r.SGList)
}

// DeliverSend is PlaceSend, the copy, and Received if data ends the Send.
func (q *QueuePair) DeliverSend(data []byte, mode sglist.Mode, last, solicited bool) bool {
	if !q.isChecked(len(data)) && q.PlaceSend(len(data)) == nil {
		return false
	}
	offset := q.receive.Done
	q.receive.Done += len(data)
	sglist.Scatter(data, q.receive.SGList, offset, mode)
	if last {
		q.Received(solicited)
	}
	return true
}

// Received completes the Receive of the Send that has arrived.
func (q *QueuePair) Received(solicited bool) {
	r := q.receive.Request
	r.Length, r.Solicited = q.receive.Done, solicited
	q.traffic.received.count(r.Length)
	q.receive.Done = 0
	q.lastFilled, q.receive.Request = r, r.Next
}

// takeFilled removes the Receives that have completed, and returns them as a run.
func (q *QueuePair) takeFilled() (first *wv.Request) {
	if last := q.lastFilled; last != nil {
		first, q.lastFilled = q.receives.cutAfter(last), nil
	}
	return first
}

func (q *QueuePair) awaitReceive() {
	q.lacksReceive = true
	if q.device.Options.Strict {
		q.Refuse(NoReceive, "strict mode allows no wait")
		return
	}
	if q.srq != nil {
		return
	}
	now := spin.Now()
	if q.lackingSince == 0 {
		q.lackingSince = now
	}
	if left := q.receiveWait - (now - q.lackingSince); left > 0 {
		q.receiveTimer.Start(q, left, func() {}) // its pass comes back here
	} else {
		q.Refuse(NoReceive, "it waited %v", q.receiveWait)
	}
}

// PlaceWrite returns where a piece of a peer's Write goes, which is one slice.
func (q *QueuePair) PlaceWrite(target Target) *Message {
	memory, refusal := q.resolve(target, RemoteWrite)
	if refusal != Accepted {
		q.refuseAccess(refusal, wv.OpWrite, target)
		return nil
	}
	q.write.Done = 0
	return q.write.use(memory)
}

// ResponseOffset returns how much of the answer to the oldest Read has been placed.
func (q *QueuePair) ResponseOffset() int { return q.read.Done }

// PlaceResponse returns where length bytes of the answer to the oldest Read go,
// if offset is where they belong and last says truly whether they end it.
func (q *QueuePair) PlaceResponse(offset uint64, length int, last bool) *Message {
	r, m := q.OutstandingRead(0), &q.read
	switch {
	case r == nil:
		q.Refuse(UnexpectedResponse, "%d bytes arrived, and there is none", length)
	case r.Length == 0 && length > 0:
		q.Refuse(UnexpectedResponse, "%d bytes arrived for an empty Read, as from Linux's siw while it is sending; read one byte instead", length)
	case offset != uint64(m.Done) || length > r.Length-m.Done || last && length < r.Length-m.Done:
		q.Refuse(UnexpectedResponse, "%d bytes arrived for offset %d, and the Read of %d has %d", length, offset, r.Length, m.Done)
	case q.lastSink.covers(r.SGList) || q.Recheck(r):
		m.Request = r
		return m
	}
	return nil
}

// Responded completes the oldest Read.
func (q *QueuePair) Responded() {
	r := q.oldestRead
	q.traffic.received.count(q.read.Done)
	q.read.Done, r.Mark = 0, 0
	q.unreported.Store(1)
	q.readCount--
	if q.readCount > 0 {
		q.oldestRead = q.readAfter(r)
	}
}

// Invalidate shuts the window that a peer's Send names. Its Invalidate on this
// side then has nothing left to do.
func (q *QueuePair) Invalidate(key wv.Key) bool {
	g, _ := q.remoteGrant(key)
	if g == nil || g.local != 0 {
		q.Refuse(CannotInvalidate, "the key is %#x", key)
		return false
	}
	g.key.Store(0) // only this pair uses it, so there is no other pass to await
	return true
}

// dropInbound lets go of the Receives. One from a shared queue must be returned.
func (q *QueuePair) dropInbound() {
	if q.srq != nil {
		if r := q.receive.Request; r != nil && r != q.culprit {
			q.completeAs(r, nd.Canceled)
		}
		q.srq.leave(q)
	}
	q.receiveTimer.Stop()
	q.receives.clear()
	q.receive, q.lacksReceive = Message{}, false
}
