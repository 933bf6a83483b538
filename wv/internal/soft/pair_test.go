package soft

import (
	"bytes"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

// A fakeEnd is the owner and the link of one queue pair. As a link it takes three
// bytes of a message at a time, and numbers the messages from 1 as their marks.
type fakeEnd struct {
	wv.QueuePairOwner
	*testing.T
	device *Device
	pair   *QueuePair
	mu     sync.Mutex

	taken     []byte
	emitted   uint64
	passes    int
	onPiece   func() // runs in the pass, before each piece
	runs      [][]uint32
	failure   error
	nextSlot  uint32
	lastEnded End
}

func newFakeEnd(t *testing.T) *fakeEnd {
	e := &fakeEnd{T: t, onPiece: func() {}}
	var err error
	e.device, err = NewDevice(netip.MustParseAddr("127.0.0.1"), wv.Options{}, Traits{MaxPolled: 1})
	e.must(err)
	cq, err := e.device.CreateCompletionQueue(0, nd.Affinity{}, e)
	e.must(err)
	pair, err := e.device.CreateQueuePair(wv.QueuePairConfig{ReceiveCQ: cq, InitiatorCQ: cq, InitiatorDepth: 8, Lock: &e.mu, Owner: e})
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
func (e *fakeEnd) Drained()               {}

func (e *fakeEnd) CompleteRun(run *wv.Request) {
	var slots []uint32
	for r := run; r != nil; r = r.Next {
		slots = append(slots, r.Slot)
	}
	e.runs = append(e.runs, slots)
}

func (e *fakeEnd) Receive() bool { e.passes++; return false }
func (e *fakeEnd) Ready() bool   { return false }
func (e *fakeEnd) Sleep()        {}
func (e *fakeEnd) Wake()         {}
func (e *fakeEnd) End(end End)   { e.lastEnded = end }

func (e *fakeEnd) Transmit(*wv.Request) (moved bool) {
	for m := e.pair.NextMessage(); m != nil; m = e.pair.NextMessage() {
		e.onPiece()
		piece := make([]byte, min(3, m.Length-m.Done))
		m.CopyTo(piece, sglist.Local)
		e.taken, moved = append(e.taken, piece...), true
		if m.Done == m.Length {
			e.emitted++
			e.pair.Emitted(e.emitted)
		}
	}
	return moved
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
	r := &wv.Request{Op: op, Slot: e.nextSlot}
	for _, sge := range sges {
		r.Length += len(sge.Buffer)
		r.SGList = append(r.SGList, wv.SGE{Address: cpu.Address(sge.Buffer), Length: uint32(len(sge.Buffer)), Key: wv.Key(sge.MemoryRegionToken)})
	}
	e.nextSlot++
	e.pair.PostSend(r, r)
	return r
}

func (e *fakeEnd) acknowledge(mark uint64) { e.pair.Serve(func() { e.pair.Acknowledged(mark) }) }

func (e *fakeEnd) wantRuns(runs ...[]uint32) {
	e.Helper()
	if !slices.EqualFunc(e.runs, runs, slices.Equal) {
		e.Fatalf("the runs have the slots %v, want %v", e.runs, runs)
	}
}

func TestAnAcknowledgementCompletesOneRunUpToItsMark(t *testing.T) {
	e := newFakeEnd(t)
	for _, text := range []string{"first", "the second", "third"} {
		_, sges := e.sges(text)
		e.post(wv.OpSend, sges)
	}
	if want := "firstthe secondthird"; !bytes.Equal(e.taken, []byte(want)) {
		t.Fatalf("the link took %q, want %q", e.taken, want)
	}
	e.wantRuns()
	e.acknowledge(2)
	e.wantRuns([]uint32{0, 1})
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
	e.wantRuns([]uint32{0, 1})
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
	e.wantRuns([]uint32{0}, []uint32{1})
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
		for e.pair.find(region.LocalKey()) != nil {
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

// startPolling makes the pair one that a program spins on.
func (e *fakeEnd) startPolling() {
	e.Helper()
	if !e.pair.cqs[0].add(e.pair) {
		e.Fatal("the completion queue has no room for the pair")
	}
	e.pair.polled.Store(true)
}

// progress is a poll with room for so many results. It adds the initiator requests to the runs.
func (e *fakeEnd) progress(room int) (received *wv.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.pair.needsPass() {
		return nil
	}
	initiated, received, _ := e.pair.Progress(room)
	if initiated != nil {
		e.CompleteRun(initiated)
	}
	return received
}

// completeSends leaves Sends with these flags completed and unreported, on a polled pair.
func completeSends(t *testing.T, flags ...nd.OpFlags) *fakeEnd {
	e := newFakeEnd(t)
	e.startPolling()
	for _, f := range flags {
		e.post(wv.OpSend, nil).Flags = f
	}
	e.pair.Acknowledged(e.emitted)
	return e
}

func TestResultsThatDoNotFitComeWithLaterPollsAndCostNoPass(t *testing.T) {
	e := completeSends(t, 0, nd.OpSilentSuccess, 0, 0, 0, nd.OpSilentSuccess)
	e.progress(2)
	e.post(wv.OpSend, nil)
	e.pair.Acknowledged(e.emitted)
	e.progress(1)
	e.progress(8)
	e.wantRuns([]uint32{0, 1, 2}, []uint32{3}, []uint32{4, 5})
	if e.passes != 1 {
		t.Fatalf("one run took %d passes", e.passes)
	}
	e.progress(8) // A program that keeps posting must not put the next pass off.
	e.wantRuns([]uint32{0, 1, 2}, []uint32{3}, []uint32{4, 5}, []uint32{6})
	if e.passes != 2 {
		t.Fatalf("two runs took %d passes", e.passes)
	}
}

func TestNoResultStaysBehindAReceiveOrASleep(t *testing.T) {
	e := completeSends(t, 0, 0, 0)
	e.pair.PostReceive(&wv.Request{Op: wv.OpReceive})
	e.pair.Received(false)
	if e.progress(1) == nil {
		t.Fatal("the Receive is missing")
	}
	e.wantRuns([]uint32{0, 1, 2})

	e = completeSends(t, 0, 0, 0)
	e.progress(1)
	e.pair.cqs[0].Arm()
	e.wantRuns([]uint32{0}, []uint32{1, 2})
}
