package conformance

import (
	"slices"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// This file is the model that random_test.go drives: what a connection's two
// ends must report, and what their memory must hold.

// A span is a range of offsets in a buffer.
type span struct{ from, to int }

func (s span) overlaps(other span) bool { return s.from < other.to && other.from < s.to }

// A notice is what a WriteWithImmediate tells its Receive.
type notice struct {
	immediate uint32
	length    int
}

// A request is one that was accepted. Its address is its context.
type request struct {
	kind   nd.RequestType
	silent bool
	doomed bool    // posted after its own side ended the connection
	sink   []span  // where a Receive or Read puts its data, in the arena
	data   []byte  // what that data must be; nil for a Receive that no Send has met
	source span    // what a Read or atomic takes of the peer's exposed buffer
	notice *notice // set in a Receive that a WriteWithImmediate has met, whose data is empty
}

// A modelQueue holds the requests of one queue that no result has accounted for.
type modelQueue struct {
	requests []*request
	depth    int
	results  *cq.CompletionQueue
	broken   bool // a request has failed
}

// loud counts the requests that are sure to have a result.
func (q *modelQueue) loud() (count int) {
	for _, r := range q.requests {
		if !r.silent {
			count++
		}
	}
	return count
}

// A shadowed buffer is one with the contents that it should have.
type shadowed struct {
	fixture.Buffer
	shadow []byte
}

func shadowOf(buffer fixture.Buffer) shadowed { return shadowed{buffer, slices.Clone(buffer.Bytes)} }

// A side is one end of the connection, and the model of it.
type side struct {
	*fixture.End
	peer                *side
	initiator, receives modelQueue

	source  fixture.Buffer // never changes
	exposed shadowed       // what the peer Reads and Writes
	arena   shadowed       // each Receive and Read gets bytes of its own here
	used    int            // of the arena
	scratch fixture.Buffer // one byte that nobody checks

	window *mr.MemoryWindow
	bound  *request // the Bind in force, or nil
	grant  span     // its part of exposed

	ended  bool // this side has ended the connection
	closed bool // by closing its queue pair
}

func (s *side) connected() bool { return !s.ended && !s.peer.ended }

// record checks the return of a post against the model, and reports whether the
// request was accepted.
func (s *side) record(t fixture.T, q *modelQueue, r *request, err error) bool {
	t.Helper()
	switch {
	case s.closed:
		want(t, err, nd.InvalidHandle)
	case q.loud() == q.depth:
		want(t, err, nd.NoMoreEntries)
	case len(q.requests) >= q.depth: // some are silent, and may have finished
		fixture.WantOneOf(t, err, nd.Success, nd.NoMoreEntries)
	default:
		must(t, err)
	}
	if err == nil {
		r.doomed = s.ended
		q.requests = append(q.requests, r)
	}
	return err == nil
}

// account checks that result is the next that q can have.
func (s *side) account(t fixture.T, q *modelQueue, result nd.Result) {
	t.Helper()
	for len(q.requests) > 0 && q.requests[0] != result.RequestContext && q.requests[0].silent && !q.broken {
		s.succeed(t, q)
	}
	if len(q.requests) == 0 || q.requests[0] != result.RequestContext {
		t.Fatalf("result %+v is out of order, or a second one", result)
	}
	r := q.requests[0]
	expected := nd.Result{QueuePairContext: s.Config().Context, RequestContext: r, RequestType: r.kind}
	switch {
	case q.broken || r.doomed:
		expected.Status = nd.Canceled
	case !s.connected():
		expected.Status = result.Status
	}
	if expected.Status == nd.Success && r.kind == opReceive {
		expected.BytesTransferred = len(r.data)
		if n := r.notice; n != nil {
			expected.RequestType, expected.BytesTransferred, expected.Immediate = nd.RequestTypeReceiveImmediate, n.length, n.immediate
		}
	}
	if result != expected {
		t.Fatalf("got %+v, want %+v; the queue pair's Err is %v, and the peer's %v", result, expected, s.Err(), s.peer.Err())
	}
	switch {
	case result.Status != nd.Success:
		q.requests, q.broken = q.requests[1:], true
		for _, piece := range r.sink { // a request that failed may have placed anything in its buffers
			copy(s.arena.shadow[piece.from:piece.to], s.arena.Bytes[piece.from:])
		}
	case r.silent:
		t.Fatalf("a silent %v has the result %+v", r.kind, result)
	default:
		s.succeed(t, q)
	}
}

// succeed retires the oldest request, whose data must be in place.
func (s *side) succeed(t fixture.T, q *modelQueue) {
	t.Helper()
	r := q.requests[0]
	q.requests = q.requests[1:]
	if r.doomed || r.kind == opReceive && r.data == nil {
		t.Fatalf("a %v succeeded that cannot have: %+v", r.kind, r)
	}
	data := r.data
	for _, piece := range r.sink {
		shadow := s.arena.shadow[piece.from:piece.to]
		data = data[copy(shadow, data):]
		fixture.SameBytes(t, "the buffer of a "+r.kind.String(), s.arena.Bytes[piece.from:piece.to], shadow)
	}
}

// poll accounts for up to limit results that are there now.
func (s *side) poll(t fixture.T, q *modelQueue, limit int) (count int) {
	t.Helper()
	results := make([]nd.Result, limit)
	count = q.results.GetResults(results)
	for _, result := range results[:count] {
		s.account(t, q, result)
	}
	return count
}

// await accounts for the next result, which must be certain to come.
func (s *side) await(t fixture.T, q *modelQueue) {
	t.Helper()
	s.account(t, q, fixture.Take(t, q.results, 1)[0])
}

// settle returns when all that s has posted has taken effect at the peer.
func (s *side) settle(t fixture.T) {
	t.Helper()
	last, ctx := &request{kind: opRead}, fixture.Context(t)
	var sink []nd.SGE
	if !s.Target.Has(fixture.AnswersEmptyReads) {
		sink = s.scratch.All()
	}
	for !s.record(t, &s.initiator, last, s.Read(last, sink, s.peer.exposed.At(0), s.peer.exposed.Token(), 0)) {
		must(t, ctx.Err())
		s.poll(t, &s.initiator, 1)
	}
	for len(s.initiator.requests) > 0 {
		s.await(t, &s.initiator)
	}
	for receives := &s.peer.receives; len(receives.requests) > 0 && receives.requests[0].data != nil; {
		s.peer.await(t, receives)
	}
	fixture.SameBytes(t, "the memory that the peer exposes", s.peer.exposed.Bytes, s.peer.exposed.shadow)
}

// audit checks, once the connection has ended, that every request has had its
// one result and that no byte has strayed.
func (s *side) audit(t fixture.T) {
	t.Helper()
	must(t, s.Flush())
	for _, q := range []*modelQueue{&s.initiator, &s.receives} {
		for s.poll(t, q, 1) > 0 {
			continue
		}
		for len(q.requests) > 0 {
			if !q.requests[0].silent || q.broken {
				t.Fatalf("a %v has no result", q.requests[0].kind)
			}
			s.succeed(t, q)
		}
	}
	fixture.SameBytes(t, "the arena", s.arena.Bytes, s.arena.shadow)
}
