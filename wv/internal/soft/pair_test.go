package soft

import (
	"bytes"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

// A fakeEnd is the owner and the link of one queue pair. As a link it takes three
// bytes of a message at a time, and numbers the messages from 1 as their marks.
type fakeEnd struct {
	Parts
	*testing.T
	device          *Device
	pair            *QueuePair
	mu              mutex.Mutex
	sends, receives wv.WorkQueue

	taken     []byte
	emitted   uint64
	onPiece   func() // runs in the pass, before each piece
	reported  uint64 // Done, as the owner last heard it
	failure   error
	lastEnded End
}

func newFakeEnd(t *testing.T) *fakeEnd {
	e := &fakeEnd{T: t, onPiece: func() {}}
	var err error
	e.device, err = NewDevice(netip.MustParseAddr("127.0.0.1"), wv.Options{}, Traits{MaxPolled: 1})
	e.must(err)
	e.sends.Init(8, 2)
	cq, err := e.device.CreateCompletionQueue(0, nd.Affinity{}, e)
	e.must(err)
	pair, err := e.device.CreateQueuePair(wv.QueuePairConfig{ReceiveCQ: cq, InitiatorCQ: cq, Sends: &e.sends, Receives: &e.receives, Lock: &e.mu, Owner: e})
	e.must(err)
	e.pair = Of(pair)
	e.must(e.pair.Attach(wv.Terms{Inbound: 1, Outbound: 1}, func() (Link, error) { return e, nil }))
	return e
}

func (e *fakeEnd) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *fakeEnd) Awaited() nd.NotifyType { return nd.NotifyErrors }
func (e *fakeEnd) Failed(cause error)     { e.failure = cause }
func (e *fakeEnd) Backlog() Backlog       { return Backlog{} }
func (e *fakeEnd) Drained()               {}

func (e *fakeEnd) Completed(*wv.Poll) { e.reported = e.sends.Done }

func (e *fakeEnd) Poll() bool  { e.Transmit(false); return false }
func (e *fakeEnd) Ready() bool { return false }
func (e *fakeEnd) Sleep()      {}
func (e *fakeEnd) Wake()       {}
func (e *fakeEnd) End(end End) { e.lastEnded = end }

func (e *fakeEnd) Transmit(bool) {
	for r := e.Requester.Next(); r != nil; r = e.Requester.Next() {
		e.onPiece()
		piece := make([]byte, min(3, r.Length))
		sglist.Gather(piece, r.SGList, 0)
		if e.taken = append(e.taken, piece...); len(piece) < r.Length {
			e.Requester.Sent(r, len(piece))
		} else {
			e.emitted++
			e.Requester.Started(r, e.emitted)
		}
	}
}

// sges registers text, and describes it in two parts.
func (e *fakeEnd) sges(text string) (wv.Region, []nd.SGE) {
	buffer := []byte(text)
	region, err := e.device.Register(buffer, 0)
	e.must(err)
	token := nd.LocalToken(region.LocalKey())
	return region, []nd.SGE{{Buffer: buffer[:1], MemoryRegionToken: token}, {Buffer: buffer[1:], MemoryRegionToken: token}}
}

func (e *fakeEnd) post(op wv.Opcode, sges []nd.SGE) *wv.Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.sends.At(e.sends.Posted)
	r.Op, r.Length = op, r.SetSGEs(sges)
	e.sends.Posted++
	e.pair.PostSend()
	return r
}

func (e *fakeEnd) acknowledge(mark uint64) { e.pair.Serve(func() { e.Requester.Acknowledged(mark) }) }

func (e *fakeEnd) wantDone(count uint64) {
	e.Helper()
	if e.reported != count {
		e.Fatalf("the owner has heard of %d requests that are done, want %d", e.reported, count)
	}
}

func TestAnAcknowledgementCompletesRequestsUpToItsMark(t *testing.T) {
	e := newFakeEnd(t)
	for _, text := range []string{"first", "the second", "third"} {
		_, sges := e.sges(text)
		e.post(wv.OpSend, sges)
	}
	if want := "firstthe secondthird"; !bytes.Equal(e.taken, []byte(want)) {
		t.Fatalf("the link took %q, want %q", e.taken, want)
	}
	e.wantDone(0)
	e.acknowledge(2)
	e.wantDone(2)
}

func TestALocalRequestWaitsForEarlierOnesAndHoldsUpLaterOnes(t *testing.T) {
	e := newFakeEnd(t)
	e.post(wv.OpSend, nil)
	e.post(wv.OpNop, nil)
	e.post(wv.OpSend, nil)
	if e.emitted != 1 {
		t.Fatalf("%d Sends have left, want 1", e.emitted)
	}
	e.acknowledge(1)
	e.wantDone(2)
	if e.emitted != 2 {
		t.Fatalf("%d Sends have left, want 2", e.emitted)
	}
}

func TestARequestWithADeadTokenFailsInItsTurn(t *testing.T) {
	e := newFakeEnd(t)
	region, sges := e.sges("gone")
	e.must(region.Close())
	e.post(wv.OpSend, nil)
	bad := e.post(wv.OpSend, sges)
	e.must(e.failure)
	e.acknowledge(1)
	if e.sends.Done != 1 {
		t.Fatalf("%d requests are done, want only the first", e.sends.Done)
	}
	if bad.Status != nd.AccessViolation || nd.StatusOf(e.failure) != nd.AccessViolation || e.lastEnded.Refusal != LocalFault {
		t.Fatalf("the request has %v, the pair %v, and the peer is told %v", bad.Status, e.failure, e.lastEnded.Refusal)
	}
}

func TestDeregisteringWaitsForThePassAndStopsTheNext(t *testing.T) {
	e := newFakeEnd(t)
	region, sges := e.sges("one")
	var closing sync.WaitGroup
	var closed atomic.Bool
	e.onPiece = func() {
		closing.Go(func() {
			_ = region.Close() // never fails
			closed.Store(true)
		})
		for e.device.keys.grants.Load().find(region.LocalKey()) != nil {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(20 * time.Millisecond) // gives a Close that does not wait the time to return
		if closed.Load() {
			t.Error("Close returned in the middle of a pass")
		}
	}
	first := e.post(wv.OpSend, sges)
	closing.Wait()
	e.acknowledge(1)
	if second := e.post(wv.OpSend, sges); first.Status != nd.Success || second.Status != nd.AccessViolation || e.emitted != 1 {
		t.Fatalf("the Send before Close has %v and the one after it %v, and the link took %q", first.Status, second.Status, e.taken)
	}
}

func TestEachSendGetsItsOwnWaitForAReceive(t *testing.T) {
	e := newFakeEnd(t)
	e.receives.Init(1, 1)
	e.pair.Serve(func() {
		e.Receiver.Next(0)
		e.Receiver.waitingSince -= 2 * defaultReceiveWait
		e.receives.Posted++ // without a call of PostReceive, as after a pass that did not offer the Send
		e.Receiver.Filled(e.Receiver.Next(0), 0, false)
		e.Receiver.Next(0)
	})
	e.must(e.failure)
}
