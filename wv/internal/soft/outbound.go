package soft

import (
	"github.com/netdirect-go/netdirect/internal/express"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A Response is a Read of the peer's that awaits its answer.
type Response struct {
	Source Target
	// The link's own: where the peer wants the data, and the Read's number.
	SinkAddress uint64
	SinkKey     wv.Key
	Number      uint32
}

// A Message is what the link is transmitting: a request, or the answer to a
// peer's Read. Its cursor walks the payload.
type Message struct {
	Cursor
	Length   int         // of the payload, which a Read has none of
	Request  *wv.Request // nil for a response
	Response Response
}

// outbound is the state of a pair's transmitting half.
type outbound struct {
	waiting   express.FIFO // posted, and not begun
	unsent    express.FIFO // Sends and Writes that the link has taken, and not reported Sent
	reads     express.FIFO // Reads that await their response
	readCount int
	readLimit int
	hidden    *wv.Request // the link's own, which gets no completion
	unsound   error       // why the first waiting request cannot begin

	responses                    []Response // a ring
	firstResponse, responseCount int
	requestIsNext                bool // they take turns

	message    Message
	hasMessage bool
	backlog    bool // the link holds bytes that it could not transmit
}

// HasMessages reports whether Outgoing may return one.
func (q *QueuePair) HasMessages() bool {
	return q.waiting.Head != nil || q.hasMessage || q.responseCount > 0
}

// HasWaiting reports whether a request has yet to begin.
func (q *QueuePair) HasWaiting() bool { return q.waiting.Head != nil }

// SetBacklog tells whether the link has bytes of its own left to transmit.
func (q *QueuePair) SetBacklog(backlog bool) { q.backlog = backlog }

// Inject puts a request of the link's own first in line.
func (q *QueuePair) Inject(r *wv.Request) {
	if q.hidden, r.Next = r, q.waiting.Head; r.Next == nil {
		q.waiting.Tail = r
	}
	q.waiting.Head = r
}

// Outgoing returns the message to transmit, with its memory pinned, or nil. It
// is the same one until Emitted.
func (q *QueuePair) Outgoing() *Message {
	m := &q.message
	switch {
	case q.hasMessage:
		if m.epoch != q.epoch && !q.Rehold(m.Request, &m.Response) {
			return nil
		}
		m.epoch = q.epoch
	case q.responseCount == 0:
		q.hasMessage = q.beginRequest()
	default:
		q.hasMessage = q.requestIsNext && q.beginRequest() || q.beginResponse()
		q.requestIsNext = m.Request == nil
	}
	if !q.hasMessage {
		return nil
	}
	return m
}

func (q *QueuePair) beginRequest() bool {
	r := q.waiting.Head
	switch {
	case r == nil, isLocal(r), q.unsound != nil:
		return false
	case q.readCount > 0 && (r.Flags&nd.OpReadFence != 0 || r.Op == wv.OpRead && q.readCount >= q.readLimit):
		return false
	}
	if err := q.holdBuffers(r); err != nil {
		q.unsound = err
		return false
	}
	m := &q.message
	m.Request, m.Length = q.waiting.Pop(), r.Length
	m.start(r.SGEs, q.epoch)
	if r.Op == wv.OpRead {
		m.Length = 0
	}
	return true
}

func (q *QueuePair) beginResponse() bool {
	m := &q.message
	m.Request, m.Response = nil, q.responses[q.firstResponse]
	memory, ok := q.holdSource(&m.Response)
	m.start(nil, q.epoch)
	m.rest, m.Length = memory, len(memory)
	return ok
}

func (q *QueuePair) holdSource(read *Response) ([]byte, bool) {
	memory, refusal := q.resolve(read.Source, RemoteRead)
	if refusal != Accepted && !q.Ended() {
		q.refuseAccess(refusal, nd.RequestTypeRead, read.Source)
		refused := *read
		q.end.Read = &refused
	}
	return memory, refusal == Accepted
}

// Rehold pins again the memory of a request, or else of a response, that the
// link began in an earlier pass. If that is gone, it ends the connection.
func (q *QueuePair) Rehold(request *wv.Request, response *Response) bool {
	if request == nil {
		_, ok := q.holdSource(response)
		return ok
	}
	err := q.holdBuffers(request)
	if err != nil {
		q.fail(End{Refusal: LocalFault}, err, request)
	}
	return err == nil
}

// Emitted reports that the link has taken all of the message.
func (q *QueuePair) Emitted() {
	m := &q.message
	switch r := m.Request; {
	case r == nil:
		q.firstResponse = (q.firstResponse + 1) % len(q.responses)
		q.responseCount--
		q.traffic.sent.count(m.Length)
	case r.Op == wv.OpRead:
		q.reads.Push(r, r)
		q.readCount++
	case r == q.hidden:
		q.unsent.Push(r, r)
	default:
		q.emit(r)
	}
	q.hasMessage, m.rest = false, nil
}

func (q *QueuePair) emit(r *wv.Request) {
	q.unsent.Push(r, r)
	q.traffic.sent.count(r.Length)
}

// Rewind starts a request's message afresh.
func (m *Message) Rewind() { m.start(m.Request.SGEs, m.epoch) }

// Performed is Emitted for a Read or Write that the link has carried out itself.
func (q *QueuePair) Performed() {
	r := q.message.Request
	if q.hasMessage, q.message.rest = false, nil; r.Op == wv.OpRead {
		q.traffic.received.count(r.Length)
	} else {
		q.traffic.sent.count(r.Length)
	}
	q.complete(r, nd.Success)
}

// Sent completes the oldest Send or Write that was Emitted.
func (q *QueuePair) Sent() { q.complete(q.unsent.Pop(), nd.Success) }

func (q *QueuePair) complete(r *wv.Request, status nd.Status) {
	if r != q.hidden {
		q.owner.Complete(wv.Completion{Request: r, Status: status})
	}
}

func isLocal(r *wv.Request) bool {
	return r.Op == wv.OpBind || r.Op == wv.OpInvalidate || r.Op == wv.OpNop
}

// runLocal carries out the first waiting request if it needs no link, or cannot
// begin. That waits for all earlier ones, so that failures come in their turn,
// and the owner handles windows only here, where nothing is pinned.
func (q *QueuePair) runLocal() bool {
	r := q.waiting.Head
	if q.state != linked || !isLocal(r) && q.unsound == nil || q.oldestRequest() != r {
		return false
	}
	q.waiting.Pop()
	if q.unsound != nil {
		q.fail(End{Refusal: LocalFault}, q.unsound, r)
		return false
	}
	if w, _ := r.Window.(*window); r.Op == wv.OpBind {
		w.bind(q)
	} else if r.Op == wv.OpInvalidate {
		_ = w.Close() // never fails
	}
	q.complete(r, nd.Success)
	return true
}

// oldestRequest returns a request with no outstanding one of its kind before it:
// the oldest Read if there is one. It returns nil if none is outstanding.
func (q *QueuePair) oldestRequest() *wv.Request {
	if q.reads.Head != nil {
		return q.reads.Head
	}
	if r := q.InTransit(); r != nil {
		return r
	}
	return q.waiting.Head
}

// InTransit returns the oldest request that the link has begun, and that is
// neither Sent nor awaits a response, or nil.
func (q *QueuePair) InTransit() *wv.Request {
	if q.unsent.Head == nil && q.hasMessage {
		return q.message.Request
	}
	return q.unsent.Head
}

// OutstandingRead returns the Read that has skip unanswered ones before it, or nil.
func (q *QueuePair) OutstandingRead(skip uint32) *wv.Request {
	r := q.reads.Head
	for ; r != nil && skip > 0; skip-- {
		r = r.Next
	}
	return r
}
