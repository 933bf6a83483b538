package shm

import (
	"runtime"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// An Invalidate waits a bounded time for a borrower that is copying. A machine
// that stalls may use that time up, so one attempt that beats it is proof enough.
func TestInvalidateThatWaitsForAStoppedPeerLeavesTheQueuePairUsable(t *testing.T) {
	const attempts = 5
	for range attempts {
		if worksDuringInvalidate(t) {
			return
		}
	}
	t.Fatalf("in %d attempts, posts and polls never returned before the Invalidate had given up on the peer", attempts)
}

// worksDuringInvalidate reports whether posts and polls returned, and a message
// arrived, while an Invalidate was waiting for the peer's copy.
func worksDuringInvalidate(t *testing.T) bool {
	block := alloc(t, 1)
	end := newEnd(t)
	p := join(t, end)
	granted, window, inbox := end.Register(block, nd.MRAllowLocalWrite), end.NewWindow(), end.Zeros(2)
	fixture.Must(t, end.Bind("bind", granted.Region, window, block, nd.OpAllowWrite))
	end.Expect(fixture.Done(nd.RequestTypeBind, "bind"))
	p.write(granted.At(0), window.GetRemoteToken(), "x")
	offer, _ := p.hear()
	fixture.Equal(t, "the offer's type", offer[0], 'L')
	loan, copying, mark := p.word(theirSide+loansAt+8*int(offer[1])), p.word(ourSide+copyingAt), uint64(offer[1])+1
	p.beginCopy(int(offer[1]), 0) // and there it stops

	fixture.Must(t, end.Invalidate("invalidate", window, 0))
	for ctx := fixture.Context(t); loan.Load() != 0; runtime.Gosched() {
		fixture.Must(t, ctx.Err())
	}
	fixture.Must(t, end.Receive("in", inbox.All()))
	fixture.Must(t, end.Send("out", nil, 0))
	p.send("hi")
	end.Expect(fixture.Received("in", 2))
	fixture.SameBytes(t, "the message", inbox.Bytes, []byte("hi"))
	results := make([]nd.Result, 1)
	completed := end.InitiatorCQ.GetResults(results) > 0

	// An Invalidate that gives up changes the mark.
	if !copying.CompareAndSwap(mark, 0) {
		return false
	}
	if completed {
		t.Fatalf("got the result %+v while the peer could still write through the window", results[0])
	}
	end.Expect(fixture.Done(nd.RequestTypeInvalidate, "invalidate"))
	p.take(requests)
	p.acknowledge()
	end.Expect(fixture.Sent("out"))
	return true
}
