package hardware

import (
	"errors"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A fakeCQ has the completions that a test adds, and never an event.
type fakeCQ struct {
	CompletionQueue
	CQDriver
	wv.CompletionQueueOwner
	ready []Completion // guarded by mu
}

func newFakeCQ(t *testing.T, hiddenEntries int) *fakeCQ {
	c := new(fakeCQ)
	c.Init(c, c, 64, hiddenEntries)
	t.Cleanup(func() { c.Close() })
	return c
}

func (*fakeCQ) Awaited() nd.NotifyType         { return nd.NotifyErrors }
func (*fakeCQ) RequestEvent(nd.NotifyType)     {}
func (*fakeCQ) Affinity() (nd.Affinity, error) { return nd.Affinity{}, nil }
func (*fakeCQ) Destroy() error                 { return nil }

func (c *fakeCQ) TakeCompletions(batch *[PollBatch]Completion) int {
	count := copy(batch[:], c.ready)
	c.ready = c.ready[count:]
	return count
}

// A fakePair is both the driver and the owner of a queue pair.
type fakePair struct {
	QueuePair
	wv.QueuePairOwner
	cq        *fakeCQ
	signalled []WorkID // in the order of their posts
}

const (
	silent  = nd.OpSilentSuccess
	flushed = 1 // as a completion's status
)

// newFakePair starts its requests at the number first.
func newFakePair(c *fakeCQ, number, first uint64, depth int) *fakePair {
	q := &fakePair{cq: c}
	sends, receives := &wv.WorkQueue{Posted: first, Started: first, Done: first}, new(wv.WorkQueue)
	sends.Init(depth, 1)
	q.Init(q, &wv.QueuePairConfig{
		InitiatorCQ: c, ReceiveCQ: c, InitiatorDepth: depth, Sends: sends, Receives: receives, Lock: new(mutex.Mutex), Owner: q,
	})
	q.covered, q.SignalFrom[wv.OpRead] = first, 0
	q.Use(q.NewRoute(number))
	return q
}

func (q *fakePair) PostSend() {
	for q.CanStart() {
		r := q.Sends.At(q.Sends.Started)
		if !q.Start(r) && !q.StartHidden(r) {
			return
		}
		if IsSignalled(r) {
			q.signalled = append(q.signalled, q.StartedID())
		}
	}
}

func (q *fakePair) PostMarker(id WorkID) bool {
	q.signalled = append(q.signalled, id)
	return true
}

func (*fakePair) PostReceive()                           {}
func (*fakePair) Succeeded(*wv.Request)                  {}
func (*fakePair) Explain(*wv.Request, *Completion) error { return nil }
func (*fakePair) ExplainFlush() (Confidence, error)      { return Presumed, errors.New("flushed") }
func (*fakePair) Drain()                                 {}
func (*fakePair) Removal() error                         { return nil }
func (*fakePair) Completed(*wv.Poll)                     {}
func (*fakePair) Failed(error)                           {}
func (*fakePair) Drained()                               {}

func (q *fakePair) post(op wv.Opcode, flags nd.OpFlags) {
	q.Lock.Lock()
	defer q.Lock.Unlock()
	r := q.Sends.At(q.Sends.Posted)
	r.Op, r.Flags = op, flags
	q.Sends.Posted++
	q.PostSend()
}

// finish completes one of the signalled requests that are outstanding.
func (q *fakePair) finish(index int, status uint32) {
	q.Lock.Lock()
	completion := Completion{ID: q.signalled[index], QueuePair: q.route.number, Status: status}
	q.signalled = slices.Delete(q.signalled, index, index+1)
	q.Lock.Unlock()
	q.cq.mu.Lock()
	defer q.cq.mu.Unlock()
	q.cq.ready = append(q.cq.ready, completion)
	q.cq.deliverLocked(nil)
}

func (q *fakePair) expect(t *testing.T, done, started uint64) {
	t.Helper()
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if q.Sends.Done != done || q.Sends.Started != started {
		t.Fatalf("%d requests are done and %d started, want %d and %d", q.Sends.Done, q.Sends.Started, done, started)
	}
}

// The numbers also outgrow the 32 bits that a WorkID has for them.
func TestDoneWaitsForAReadThatLaterRequestsHavePassed(t *testing.T) {
	const first = 1<<32 - 2
	q := newFakePair(newFakeCQ(t, 1), 1, first, 16)
	q.post(wv.OpWrite, silent)
	q.post(wv.OpRead, 0)
	q.post(wv.OpWrite, silent)
	q.post(wv.OpSend, 0)
	q.post(wv.OpWrite, silent)
	q.finish(1, 0)
	q.expect(t, first+1, first+5)
	q.finish(0, 0)
	q.expect(t, first+4, first+5)
}

func TestQueuePairsGetHiddenRoomInTurn(t *testing.T) {
	c := newFakeCQ(t, 1)
	first, second := newFakePair(c, 1, 0, 16), newFakePair(c, 2, 0, 16)
	first.post(wv.OpRead, silent)
	second.post(wv.OpRead, silent)
	first.post(wv.OpRead, silent)
	second.expect(t, 0, 0)
	first.finish(0, 0)
	first.expect(t, 1, 1)
	second.expect(t, 0, 1)

	second.Lock.Lock()
	second.Stop()
	second.Finish() // which frees its room too
	second.Lock.Unlock()
	c.Deliver()
	first.expect(t, 1, 2)
}

func TestAMarkerFreesAQueueThatIsFullOfUnsignalledRequests(t *testing.T) {
	c := newFakeCQ(t, 1)
	other, q := newFakePair(c, 1, 0, 16), newFakePair(c, 2, 0, 2)
	other.post(wv.OpRead, silent)
	q.post(wv.OpWrite, silent)
	q.post(wv.OpWrite, silent)
	q.CollectSilent()
	q.CollectSilent()
	other.finish(0, 0)
	q.finish(0, 0)
	q.expect(t, 2, 2)
	if len(q.signalled) > 0 || c.demands.Load() != 0 {
		t.Errorf("%d more markers were sent, and %d demands are left", len(q.signalled), c.demands.Load())
	}
}
