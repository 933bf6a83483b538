package soft

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

// A Response is a Read or atomic of the peer's that awaits its answer.
type Response struct {
	Source Target
	// The link's own: where the peer wants the data, and the Read's number.
	SinkAddress uint64
	SinkKey     wv.Key
	Number      uint32
}

// A dueResponse is a Response in the queue.
type dueResponse struct {
	Response
	isAtomic bool
	old      [wv.AtomicSize]byte // what the atomic found
}

// responder is the state of a pair's answers to the peer's Reads and atomics.
type responder struct {
	responses                    []dueResponse // a ring
	firstResponse, responseCount int
	inboundLimit                 int
	response                     remoteMessage // the first of them
	requestIsNext                bool          // on a link with one stream, the two take turns
	atomic                       Response      // the one being carried out, or else zero
}

// A remoteMessage is the Message for a peer's Read or Write.
type remoteMessage struct {
	Message
	request wv.Request
	sge     [1]wv.SGE
}

func (m *remoteMessage) init(op wv.Opcode) {
	m.Request, m.request.Op, m.request.SGList = &m.request, op, m.sge[:]
}

func (m *remoteMessage) use(memory []byte) *Message {
	m.sge[0], m.request.Length = wv.SGE{Address: cpu.Address(memory), Length: uint32(len(memory))}, len(memory)
	return &m.Message
}

// QueueRead takes a peer's Read, whose memory is checked when its turn comes. A
// link's own signal is exempt from the limit.
func (q *QueuePair) QueueRead(read Response, exempt bool) bool {
	if q.responseCount >= q.inboundLimit && !exempt || q.responseCount == len(q.responses) {
		q.Refuse(TooManyReads, "the limit is %d", q.inboundLimit)
		return false
	}
	q.queueResponse(dueResponse{Response: read})
	return true
}

func (q *QueuePair) queueResponse(due dueResponse) {
	q.responses[(q.firstResponse+q.responseCount)%len(q.responses)] = due
	q.responseCount++
}

// HasResponses reports whether a Read of the peer's has yet to be answered.
func (q *QueuePair) HasResponses() bool { return q.responseCount > 0 }

// OldestResponse returns the Read that NextResponse answers.
func (q *QueuePair) OldestResponse() Response { return q.responses[q.firstResponse].Response }

// NextResponse is NextRequest for the answers to the peer's Reads.
func (q *QueuePair) NextResponse() *Message {
	if q.responseCount == 0 {
		return nil
	}
	read := &q.responses[q.firstResponse]
	if read.isAtomic {
		q.response.Op = OpAtomicResponse
		return q.response.use(read.old[:])
	}
	memory, ok := q.ResolveSource(&read.Response)
	if !ok {
		return nil
	}
	q.response.Op, q.response.RemoteAddress, q.response.RemoteKey = OpResponse, read.SinkAddress, read.SinkKey
	return q.response.use(memory)
}

// ResolveSource returns the memory of a peer's Read, or else ends the connection.
func (q *QueuePair) ResolveSource(read *Response) ([]byte, bool) {
	memory, refusal := q.resolve(read.Source, RemoteRead)
	if refusal != Accepted && !q.Ended() {
		q.refuseAccess(refusal, wv.OpRead, read.Source)
		refused := *read
		q.end.Read = &refused
	}
	return memory, refusal == Accepted
}

// EmittedResponse reports that the link has taken all of a response.
func (q *QueuePair) EmittedResponse() {
	q.traffic.sent.count(q.response.Length)
	q.response.Done = 0
	q.firstResponse = (q.firstResponse + 1) % len(q.responses)
	q.responseCount--
}

// NextMessage is for a link with one stream: whole requests and responses take turns.
func (q *QueuePair) NextMessage() *Message {
	if q.waiting.Done > 0 || q.response.Done == 0 && (q.requestIsNext || q.responseCount == 0) {
		if m := q.NextRequest(); m != nil || q.waiting.Done > 0 {
			q.requestIsNext = false
			return m
		}
	}
	q.requestIsNext = true
	return q.NextResponse()
}

// EmittedMessage is whichever of the Emitted methods fits m.
func (q *QueuePair) EmittedMessage(m *Message, mark uint64) {
	switch m.Op {
	case OpResponse, OpAtomicResponse:
		q.EmittedResponse()
	case wv.OpRead:
		q.EmittedRead()
	case wv.OpSend, wv.OpWrite, wv.OpWriteWithImmediate:
		q.Emitted(mark)
	case wv.OpFetchAndAdd, wv.OpCompareAndSwap:
		q.lastMark = mark // it is unacknowledged until the peer has carried it out
		q.EmittedRead()
	}
}
