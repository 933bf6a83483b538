package soft

import (
	"math"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// unanswered is the mark of a Read that awaits its response. Here an atomic counts as a Read.
const unanswered = math.MaxUint64

// outbound is the state of a pair's initiator requests. They stay in one list from
// their post to their report, and complete in its order.
type outbound struct {
	requests requestList
	waiting  Message // the first that is not Emitted yet; its Request may be nil
	checked  int     // how many from there on are known to be free to go

	// A request that is Emitted has completed once acked has reached its Mark.
	lastMark, acked uint64
	lastKept        *wv.Request // the end of a completed run that takeSome has yet to finish

	oldestRead           *wv.Request // that awaits its response
	readCount, readLimit int

	signal              *wv.Request // the link's own request, of which the owner hears nothing
	backlog             bool        // the link holds bytes that it could not transmit
	recalling, recalled bool        // the stages of an Invalidate that waits for the peer's copy
}

// HasRequests reports whether a request has yet to be Emitted.
func (q *QueuePair) HasRequests() bool { return q.waiting.Request != nil }

// HasUnacked reports whether a Send or Write has yet to be Acknowledged.
func (q *QueuePair) HasUnacked() bool { return q.lastMark > q.acked }

// SetBacklog tells whether the link has bytes of its own left to transmit.
func (q *QueuePair) SetBacklog(backlog bool) { q.backlog = backlog }

// Inject adds the link's own request, before any of the owner's is posted.
func (q *QueuePair) Inject(r *wv.Request) {
	q.signal, q.waiting.Request = r, r
	q.requests.append(r, r)
	if r.Op == wv.OpWrite {
		q.traffic.sent.messages-- // Emitted will count it, and it is not the program's
	}
}

// NextRequest returns the request to transmit, with its memory checked, or nil.
// It is the same one until Emitted.
func (q *QueuePair) NextRequest() *Message {
	if q.checked > 0 {
		return &q.waiting
	}
	return q.checkRequest()
}

func (q *QueuePair) checkRequest() *Message {
	switch r := q.waiting.Request; {
	case r == nil || !needsLink(r.Op):
	case q.readCount > 0 && (r.Flags&nd.OpReadFence != 0 || r.Op.Fetches() && q.readCount >= q.readLimit):
	case r.Op.Fetches() && q.lastSink.covers(r.SGList), q.invalidSGE(r) == nil: // or else runLocal fails it in its turn
		q.checked = 1
		return &q.waiting
	}
	return nil
}

func needsLink(op wv.Opcode) bool {
	const ops = 1<<wv.OpSend | 1<<wv.OpWrite | 1<<wv.OpRead | 1<<wv.OpFetchAndAdd | 1<<wv.OpCompareAndSwap | 1<<wv.OpWriteWithImmediate
	return uint(ops)>>(op%Opcodes)&1 != 0
}

// Recheck checks the memory of a request again, and ends the connection if that is gone.
func (q *QueuePair) Recheck(r *wv.Request) bool {
	sge := q.invalidSGE(r)
	if sge != nil {
		q.fail(End{Refusal: LocalFault}, q.explainSGE(r, sge), r)
	}
	return sge == nil
}

// advance goes on to the next request, and gives this one its mark.
func (q *QueuePair) advance(mark uint64) {
	r := q.waiting.Request
	q.waiting.Done, r.Mark = 0, mark
	q.checked--
	q.waiting.Request = r.Next
}

// Emitted reports that the link has taken all of a Send or Write, which completes
// once mark is Acknowledged. Marks count whatever the link likes, from 1 up.
func (q *QueuePair) Emitted(mark uint64) {
	q.traffic.sent.count(q.waiting.Length)
	q.lastMark = mark
	q.advance(mark)
}

// EmittedRead reports that the link has taken a Read.
func (q *QueuePair) EmittedRead() {
	if q.readCount == 0 {
		q.oldestRead = q.waiting.Request
	}
	q.readCount++
	q.advance(unanswered)
}

// Performed reports that the link has carried out a Read, Write or atomic itself.
func (q *QueuePair) Performed() {
	if r := q.waiting.Request; r.Op != wv.OpWrite {
		q.traffic.received.count(r.Length)
	} else {
		q.traffic.sent.count(r.Length)
	}
	q.advance(0)
	q.unreported.Store(1)
}

// Acknowledged completes the Sends and Writes up to mark.
func (q *QueuePair) Acknowledged(mark uint64) {
	q.acked = mark
	q.unreported.Store(1)
}

// runLocal deals with the first waiting request if it needs no link, or has invalid
// memory, and reports whether more may be transmitted then. Such a request waits for
// all earlier ones, so that grants change and failures come in their turn.
func (q *QueuePair) runLocal() bool {
	r := q.waiting.Request
	if q.state != linked || q.recalling || q.waiting.Done == 0 && (q.readCount > 0 || q.HasUnacked()) {
		return false
	}
	if needsLink(r.Op) {
		q.Recheck(r)
		return false
	}
	w, _ := r.Window.(*window)
	switch r.Op {
	case wv.OpBind:
		w.bind(q)
	case wv.OpInvalidate:
		if !q.invalidate(w) {
			return false
		}
	}
	q.waiting.Request, r.Mark = r.Next, 0
	q.unreported.Store(1)
	return true
}

// oldestRequest returns the oldest request that has not completed, or nil.
func (q *QueuePair) oldestRequest() *wv.Request {
	r := q.requests.first
	for r != q.waiting.Request && r.Mark <= q.acked {
		r = r.Next
	}
	return r
}

// InTransit returns the oldest request that the link has begun, and that is
// neither Acknowledged nor awaits a response, or nil.
func (q *QueuePair) InTransit() *wv.Request {
	r := q.requests.first
	for r != q.waiting.Request && (r.Mark <= q.acked || r.Mark == unanswered) {
		r = r.Next
	}
	if r == q.waiting.Request && q.waiting.Done == 0 {
		return nil
	}
	return r
}

// OutstandingRead returns the Read that has skip unanswered ones before it, or nil.
func (q *QueuePair) OutstandingRead(skip uint32) *wv.Request {
	if skip >= uint32(q.readCount) {
		return nil
	}
	r := q.oldestRead
	for ; skip > 0; skip-- {
		r = q.readAfter(r)
	}
	return r
}

// readAfter returns the next unanswered Read, which exists.
func (q *QueuePair) readAfter(r *wv.Request) *wv.Request {
	r = r.Next
	for r.Mark != unanswered {
		r = r.Next
	}
	return r
}
