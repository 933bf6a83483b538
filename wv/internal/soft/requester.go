package soft

import (
	"math"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

// unanswered is the Mark of a Read that awaits its response. Here an atomic counts as a Read.
const unanswered = math.MaxUint64

// A Requester hands a link the initiator requests in their order, and moves the cursors of
// their queue. A request that has started is done once the acknowledgements reach its Mark.
type Requester struct {
	queue  *wv.WorkQueue
	access *access
	ending *Ending
	acked  uint64
	// hasProgressed is set when Done moves, until the owner is told.
	hasProgressed cpu.Hint

	reads, readLimit int
	oldestRead       uint64 // its number, while reads is above 0
	answered         int    // how much of its answer has been placed

	windows        windowWork
	sent, received Tally
}

// HasWaiting reports whether a request has yet to start.
func (s *Requester) HasWaiting() bool { return s.queue.Started != s.queue.Posted }

// HasSent reports whether the link has taken any Send or Write.
func (s *Requester) HasSent() bool { return s.sent.Messages > 0 }

// Number returns that of the next request to start.
func (s *Requester) Number() uint64 { return s.queue.Started }

// Posted returns how many requests have been posted, and the last of them.
func (s *Requester) Posted() (count uint64, last *wv.Request) {
	return s.queue.Posted, s.queue.At(s.queue.Posted - 1)
}

// Next returns the request to transmit, with its memory checked. It is the same one until Started
// or Performed. It also returns nil if there is none, or it must wait for earlier ones.
//
// A request that moves no data, or has invalid memory, waits for all of those, so that grants
// change and failures come in their turn.
func (s *Requester) Next() *wv.Request {
	s.access.last = nextRequest
	for q := s.queue; s.HasWaiting() && !s.ending.Begun(); q.Started, q.Done = q.Started+1, q.Done+1 {
		r := q.At(q.Started)
		switch {
		case s.reads > 0 && (r.Flags&nd.OpReadFence != 0 || r.Op.Fetches() && s.reads >= s.readLimit):
			return nil
		case r.Op.MovesData() && s.access.invalidSGE(r) == nil:
			return r
		case q.Done != q.Started:
			return nil
		case r.Op.MovesData():
			s.Recheck(r)
			return nil
		case !s.windows.run(r):
			return nil
		}
		s.hasProgressed.Store(1)
	}
	return nil
}

// Recheck checks the memory of a request again.
func (s *Requester) Recheck(r *wv.Request) bool {
	err := s.access.check(r)
	if err != nil {
		s.ending.Fail(r, err)
	}
	return err == nil
}

// Sent reports that the link has sent the first length bytes of r, and takes them off it.
// A link may instead keep its own offset.
func (s *Requester) Sent(r *wv.Request, length int) {
	s.sent.Bytes += uint64(length)
	sglist.Skip(r, length)
	r.RemoteAddress += uint64(length)
}

// Started reports that the link has taken all of a Send or Write, which is done once mark is
// Acknowledged. Marks count whatever the link likes, from 1 up.
func (s *Requester) Started(r *wv.Request, mark uint64) {
	s.sent.Count(r.Length)
	r.Mark = mark
	s.queue.Started++
}

// StartedRead reports that the link has taken a Read.
func (s *Requester) StartedRead(r *wv.Request) {
	if s.reads == 0 {
		s.oldestRead = s.queue.Started
	}
	s.reads++
	r.Mark = unanswered
	s.queue.Started++
}

// Performed reports that the link has carried out r itself.
func (s *Requester) Performed(r *wv.Request) {
	q := s.queue
	if q.Done != q.Started {
		r.Mark = 0
		q.Started++
		return
	}
	q.Done, q.Started = q.Done+1, q.Done+1
	s.hasProgressed.Store(1)
}

// Acknowledged completes the Sends and Writes up to mark.
func (s *Requester) Acknowledged(mark uint64) {
	q, done := s.queue, s.queue.Done
	for done != q.Started && q.At(done).Mark <= mark {
		done++
	}
	s.acked, q.Done = mark, done
	s.hasProgressed.Store(1)
}

// InTransit returns the oldest request that the link has begun, and that is
// neither Acknowledged nor awaits a response. It is nil if there is none. The link says
// whether it has sent a part of the next request.
func (s *Requester) InTransit(isMidMessage bool) *wv.Request {
	q := s.queue
	for number := q.Done; number != q.Started; number++ {
		if r := q.At(number); r.Mark > s.acked && r.Mark != unanswered {
			return r
		}
	}
	if isMidMessage {
		return q.At(q.Started)
	}
	return nil
}

// OutstandingRead returns the Read that has skip unanswered ones before it. It is nil if there is none.
func (s *Requester) OutstandingRead(skip uint32) *wv.Request {
	if skip >= uint32(s.reads) {
		return nil
	}
	number := s.oldestRead
	for range skip {
		number = s.readAfter(number)
	}
	return s.queue.At(number)
}

// readAfter returns the number of the next unanswered Read, which exists.
func (s *Requester) readAfter(number uint64) uint64 {
	number++
	for s.queue.At(number).Mark != unanswered {
		number++
	}
	return number
}

// ResponseOffset returns how much of the answer to the oldest Read has been placed.
func (s *Requester) ResponseOffset() uint64 { return uint64(s.answered) }

// NextResponse returns the oldest Read, with its memory checked, if length bytes of its
// answer belong at offset, and last says truly whether they end it. Its SGEs start there.
// The offset of no bytes means nothing (RFC 5041 section 5.2).
func (s *Requester) NextResponse(offset uint64, length int, last bool) *wv.Request {
	s.access.last = oldestRead
	switch r := s.OutstandingRead(0); {
	case r == nil:
		s.ending.Refuse(UnexpectedResponse, "%d bytes arrived, and there is none", length)
	case s.answered+r.Length == 0 && length > 0:
		s.ending.Refuse(UnexpectedResponse, "%d bytes arrived for an empty Read, as from Linux's siw while it is sending; read one byte instead", length)
	case offset != s.ResponseOffset() && length > 0 || length > r.Length || last && length < r.Length:
		s.ending.Refuse(UnexpectedResponse, "%d bytes arrived for offset %d, and the Read of %d has %d", length, offset, s.answered+r.Length, s.answered)
	case s.Recheck(r):
		return r
	}
	return nil
}

// Placed reports that length bytes of the answer are in r, and that more will follow.
func (s *Requester) Placed(r *wv.Request, length int) {
	sglist.Skip(r, length)
	s.answered += length
}

// Answered reports that the rest of the answer is in r.
func (s *Requester) Answered(r *wv.Request) {
	s.received.Count(s.answered + r.Length)
	r.Mark, s.answered = 0, 0
	if s.reads--; s.reads > 0 {
		s.oldestRead = s.readAfter(s.oldestRead)
	}
	s.Acknowledged(s.acked)
}
