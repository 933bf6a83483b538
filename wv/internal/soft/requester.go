package soft

import (
	"math"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// unanswered is the Mark of a Read that awaits its response. Here an atomic counts as a Read.
const unanswered = math.MaxUint64

// A Requester hands a link the initiator requests in their order, and moves the cursors of
// their queue. A request that has started is done once the acknowledgements reach its Mark.
type Requester struct {
	// Offset is how much of the next request the link has taken. The link advances it.
	Offset int
	// ResponseOffset is likewise how much of the answer to the oldest Read it has placed.
	ResponseOffset int

	queue  *wv.WorkQueue
	access *access
	ending *Ending
	acked  uint64
	// hasProgressed is set when Done moves, until the owner is told.
	hasProgressed cpu.Hint

	reads, readLimit int
	oldestRead       uint64 // its number, while reads is above 0

	windows        windowWork
	sent, received Tally
}

// HasWaiting reports whether a request has yet to start.
func (s *Requester) HasWaiting() bool { return s.queue.Started != s.queue.Posted }

// Posted returns how many requests have been posted, and the last of them.
func (s *Requester) Posted() (count uint64, last *wv.Request) {
	return s.queue.Posted, s.queue.At(s.queue.Posted - 1)
}

// Waiting follows HasWaiting, and returns the oldest such request. The link may transmit
// that if it IsCleared, and must otherwise ask Next.
func (s *Requester) Waiting() *wv.Request {
	s.access.last = nextRequest
	return s.queue.At(s.queue.Started)
}

// IsCleared is a quick test that Next would return r.
func (s *Requester) IsCleared(r *wv.Request) bool {
	return s.reads == 0 && (r.Flags&nd.OpInline != 0 || s.access.checked[r.Op%wv.Opcodes].covers(r.SGList))
}

// Next returns the request to transmit, with its memory checked. It is the same one until Started
// or Performed. It also returns nil if there is none, or it must wait for earlier ones.
//
// A request that moves no data, or has invalid memory, waits for all of those, so that grants
// change and failures come in their turn.
func (s *Requester) Next() *wv.Request {
	for q := s.queue; s.HasWaiting() && !s.ending.Begun(); q.Started, q.Done = q.Started+1, q.Done+1 {
		r := s.Waiting()
		switch {
		case s.reads > 0 && (r.Flags&nd.OpReadFence != 0 || r.Op.Fetches() && s.reads >= s.readLimit):
			return nil
		case r.Op.MovesData() && s.access.invalidSGE(r) == nil:
			return r
		case q.Done != q.Started && s.Offset == 0:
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

// Started reports that the link has taken all of r. A Send or Write is done once mark is
// Acknowledged. Marks count whatever the link likes, from 1 up.
func (s *Requester) Started(r *wv.Request, mark uint64) {
	if r.Op.Fetches() {
		if mark = unanswered; s.reads == 0 {
			s.oldestRead = s.queue.Started
		}
		s.reads++
	} else {
		s.sent.Count(r.Length)
	}
	r.Mark, s.Offset = mark, 0
	s.queue.Started++
}

// Performed reports that the link has carried out r itself.
func (s *Requester) Performed(r *wv.Request) {
	q := s.queue
	if r.Mark = 0; q.Done == q.Started {
		q.Done++
		s.hasProgressed.Store(1)
	}
	q.Started++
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
// neither Acknowledged nor awaits a response. It is nil if there is none.
func (s *Requester) InTransit() *wv.Request {
	q := s.queue
	for number := q.Done; number != q.Started; number++ {
		if r := q.At(number); r.Mark > s.acked && r.Mark != unanswered {
			return r
		}
	}
	if s.Offset > 0 {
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

// NextResponse returns the oldest Read, with its memory checked, if length bytes of its
// answer belong at offset, and last says truly whether they end it.
func (s *Requester) NextResponse(offset uint64, length int, last bool) *wv.Request {
	s.access.last = oldestRead
	switch r, done := s.OutstandingRead(0), s.ResponseOffset; {
	case r == nil:
		s.ending.Refuse(UnexpectedResponse, "%d bytes arrived, and there is none", length)
	case r.Length == 0 && length > 0:
		s.ending.Refuse(UnexpectedResponse, "%d bytes arrived for an empty Read, as from Linux's siw while it is sending; read one byte instead", length)
	case offset != uint64(done) || length > r.Length-done || last && length < r.Length-done:
		s.ending.Refuse(UnexpectedResponse, "%d bytes arrived for offset %d, and the Read of %d has %d", length, offset, r.Length, done)
	case s.access.checked[r.Op%wv.Opcodes].covers(r.SGList) || s.Recheck(r):
		return r
	}
	return nil
}

// Answered completes the oldest Read.
func (s *Requester) Answered() {
	r := s.queue.At(s.oldestRead)
	s.received.Count(r.Length)
	r.Mark, s.ResponseOffset = 0, 0
	if s.reads--; s.reads > 0 {
		s.oldestRead = s.readAfter(s.oldestRead)
	}
	s.Acknowledged(s.acked)
}
