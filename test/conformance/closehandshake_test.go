package conformance

import (
	"fmt"
	"io"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A handshakeCall is one of the two calls that each side makes.
type handshakeCall struct {
	call     func() error
	peerLeft nd.Status // its status once the peer has closed its objects; Success if it cannot tell
}

// A handshakeSide makes its calls on a goroutine, up to the first that fails.
type handshakeSide struct {
	objects []io.Closer
	calls   []handshakeCall
	last    handshakeCall // valid once wait has returned
	wait    func() error
}

func (s *handshakeSide) start(t *testing.T, reached chan<- struct{}) {
	s.wait = fixture.Go(t, func() error {
		for _, s.last = range s.calls {
			reached <- struct{}{}
			if err := s.last.call(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *handshakeSide) close(t *testing.T, first int) {
	for i := range s.objects {
		must(t, s.objects[(first+i)%len(s.objects)].Close())
	}
}

// wantClosed is for a side that has closed its own objects. A call that was pending
// is Canceled, and one that came later finds a closed object.
func wantClosed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		fixture.WantOneOf(t, err, nd.Canceled, nd.InvalidHandle)
	}
}

// One side closes its objects at some point of the handshake. It must blame the Close, and the
// other side must blame its peer.
func TestClosingDuringTheHandshakeEndsEveryCall(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		for round := range rounds(target, 120, 24) {
			t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
				closeDuringHandshake(t, target, near, far, 1+round%4, round/4%2 == 0, round/8)
			})
		}
	})
}

// closeDuringHandshake closes a side once so many calls have begun, from one of its objects on.
func closeDuringHandshake(t *testing.T, target fixture.Target, near, far *fixture.Node, calls int, clientCloses bool, firstObject int) {
	active, passive, listener, ctx := near.NewEnd(qp.Config{}), far.NewEnd(qp.Config{}), far.Listen(0), fixture.Context(t)
	client := &handshakeSide{objects: []io.Closer{active.QueuePair, active.Connector}, calls: []handshakeCall{
		{func() error { return active.Connector.Connect(ctx, active.QueuePair, listener.Address, cm.Params{}) }, nd.ConnectionRefused},
		{func() error { return active.Connector.CompleteConnect(ctx) }, nd.ConnectionAborted},
	}}
	server := &handshakeSide{objects: []io.Closer{passive.QueuePair, passive.Connector, listener}, calls: []handshakeCall{
		{func() error { return listener.GetConnectionRequest(ctx, passive.Connector) }, nd.Success},
		{func() error { return passive.Connector.Accept(ctx, passive.QueuePair, cm.Params{}) }, nd.ConnectionAborted},
	}}
	reached := make(chan struct{}, 4)
	client.start(t, reached)
	server.start(t, reached)
	for range calls {
		select {
		case <-reached:
		case <-ctx.Done():
			t.Fatalf("the handshake stalled: %v, %v", client.wait(), server.wait())
		}
	}

	closing, other := server, client
	if clientCloses {
		closing, other = client, server
	}
	closing.close(t, firstObject)
	wantClosed(t, closing.wait())
	must(t, listener.Close()) // or it might wait for a client that has left
	if err := other.wait(); other.last.peerLeft == nd.Success {
		wantClosed(t, err)
	} else if err != nil && other.last.peerLeft == nd.ConnectionRefused && !target.Has(fixture.RefusesAtClose) {
		fixture.WantOneOf(t, err, nd.ConnectionRefused, nd.IOTimeout)
	} else if err != nil {
		want(t, err, other.last.peerLeft)
	}
	other.close(t, 0)
}
