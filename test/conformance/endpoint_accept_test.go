package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestEndpointListensOnEveryAddress(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		for _, wildcard := range []string{":0", "0.0.0.0:0", "[::]:0"} {
			listener, err := endpoint.Listen(wildcard, target.Options()...)
			must(t, err)
			defer listener.Close()
			fixture.Equal(t, "the listener has no one adapter", listener.Adapter() == nil, true)
			accepted := startAccept(t, listener, offering(make([]byte, 8)))
			client := startDial(t, target, netip.AddrPortFrom(target.Address, listener.Addr().Port()).String(), endpoint.Config{})()
			server := accepted()
			must(t, listener.Close())
			must(t, client.QueuePair().Send("out", nil, 0))
			fixture.Equal(t, "the Receive", nextOf(t, server), received("in", 0))
			fixture.Equal(t, "the provider", server.Adapter().Provider(), target.Provider)
		}
	})
}

// eachThatAwaitsComplete runs test once on each transport where a client can stall in its handshake.
func eachThatAwaitsComplete(t *testing.T, test func(*testing.T, fixture.Target)) {
	t.Parallel()
	for _, target := range fixture.Targets() {
		if target.Has(fixture.AcceptAwaitsComplete) && !target.Strict && !target.CRC && target.Address.Is4() {
			t.Run(target.Name, func(t *testing.T) {
				t.Parallel()
				test(t, target)
			})
		}
	}
}

// stall returns a client that has the listener's answer, and has not completed its connection.
func stall(t *testing.T, node *fixture.Node, listener *endpoint.Listener, name string) *fixture.End {
	t.Helper()
	end := node.NewEnd(qp.Config{})
	must(t, end.Connector.Connect(fixture.Context(t), end.QueuePair, listener.Addr(), cm.Params{PrivateData: []byte(name)}))
	return end
}

func wantClient(t *testing.T, e *endpoint.Endpoint, name string) {
	t.Helper()
	fixture.Equal(t, "the client", string(e.PeerData()[:len(name)]), name)
}

func TestEndpointClientThatStallsHoldsUpNoOtherAndIsNotLost(t *testing.T) {
	eachThatAwaitsComplete(t, func(t *testing.T, target fixture.Target) {
		listener, node := listenForEndpoints(t, target), fixture.Open(t, target)
		accepted := startAccept(t, listener, offering(make([]byte, 8)))
		slow := stall(t, node, listener, "slow")
		startDial(t, target, listener.Addr().String(), endpoint.Config{Params: cm.Params{PrivateData: []byte("quick")}})()
		wantClient(t, accepted(), "quick")

		// Had the quick one waited for the slow one's time to run out, this would fail.
		must(t, slow.Connector.CompleteConnect(fixture.Context(t)))
		server := startAccept(t, listener, endpoint.Config{})()
		wantClient(t, server, "slow")
		must(t, slow.Send(nil, nil, 0))
		fixture.Equal(t, "the Receive that its own Prepare posted", nextOf(t, server), received("in", 0))
	})
}

func TestEndpointClientOutlivesTheAcceptThatAnsweredIt(t *testing.T) {
	eachThatAwaitsComplete(t, func(t *testing.T, target fixture.Target) {
		listener := listenForEndpoints(t, target)
		ctx, cancel := context.WithCancel(t.Context())
		first := fixture.Go(t, func() error { _, err := listener.Accept(ctx, endpoint.Config{}); return err })
		slow := stall(t, fixture.Open(t, target), listener, "slow")
		cancel()
		want(t, first(), nd.Canceled)
		must(t, slow.Connector.CompleteConnect(fixture.Context(t)))
		wantClient(t, startAccept(t, listener, endpoint.Config{})(), "slow")
	})
}

func TestEndpointsThatNoAcceptReturnsAreClosed(t *testing.T) {
	eachThatAwaitsComplete(t, func(t *testing.T, target fixture.Target) {
		listener, node, closed := listenForEndpoints(t, target), fixture.Open(t, target), make(chan string, 3)
		config := endpoint.Config{Prepare: func(e *endpoint.Endpoint) ([]byte, error) {
			region, err := e.Register(make([]byte, 8), 0)
			e.OnClose(func() { closed <- fmt.Sprintf("%s: %v", e.PeerData()[:4], nd.StatusOf(region.Deregister())) })
			return nil, err
		}}
		ctx, cancel := context.WithCancel(t.Context())
		accept := fixture.Go(t, func() error { _, err := listener.Accept(ctx, config); return err })
		must(t, stall(t, node, listener, "gone").Connector.Reject(nil))
		late := stall(t, node, listener, "late")
		stall(t, node, listener, "slow")
		cancel()
		want(t, accept(), nd.Canceled)
		must(t, late.Connector.CompleteConnect(fixture.Context(t)))
		must(t, listener.Close())

		close(closed)
		got := map[string]bool{}
		for client := range closed {
			got[client] = true
		}
		fixture.Equal(t, "the closed endpoints and their regions", got,
			map[string]bool{"gone: ND_INVALID_HANDLE": true, "late: ND_INVALID_HANDLE": true, "slow: ND_INVALID_HANDLE": true})
		_ = late.Connector.NotifyDisconnect(fixture.Context(t)) // The reason depends on how far the server had got.
		fixture.Equal(t, "the late client's connection has ended", late.Err() != nil, true)
	})
}

func connectedEndpoints(t *testing.T, target fixture.Target) (client, server *endpoint.Endpoint) {
	t.Helper()
	listener := listenForEndpoints(t, target)
	accepted := startAccept(t, listener, endpoint.Config{})
	return startDial(t, target, listener.Addr().String(), endpoint.Config{})(), accepted()
}

func TestEndpointWaitNamesTheStatusOfARequestAndOfItsCause(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := connectedEndpoints(t, target)
		must(t, server.QueuePair().Receive(nil, nil))
		must(t, client.Close())
		_, err := server.Wait(fixture.Context(t))
		cause := nd.StatusOf(server.QueuePair().Err())
		want(t, err, nd.Canceled, "Receive: ", "("+cause.String()+"), so this request failed (ND_CANCELED)")
		fixture.Equal(t, "it matches the cause's status", errors.Is(err, cause), true)
	})
}

func TestEndpointWaitTellsOfThePeersEnd(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := connectedEndpoints(t, target)
		must(t, server.Connector().CancelOverlappedRequests()) // which must not blind it
		ctx, errs := fixture.Context(t), make([]error, 4)
		var waiting sync.WaitGroup
		for i := range errs[1:] {
			waiting.Go(func() { _, errs[1+i] = server.Wait(ctx) })
		}
		time.Sleep(10 * time.Millisecond) // so that they are likely to sleep
		must(t, client.Close())
		waiting.Wait()
		_, errs[0] = server.Wait(ctx)
		for _, err := range errs {
			want(t, err, nd.ConnectionDisconnected, "Wait")
		}
		must(t, server.Close())
		_, err := server.Wait(ctx)
		want(t, err, nd.InvalidHandle)
	})
}

func TestEndpointDeadlineDiffersFromADeadConnection(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		listener := listenForEndpoints(t, target)
		accepted := startAccept(t, listener, endpoint.Config{Params: cm.Params{ReceiveWait: time.Millisecond}})
		client, err := endpoint.Dial(fixture.Context(t), listener.Addr().String(), endpoint.Config{}, target.Options()...)
		must(t, err)
		defer client.Close()
		defer accepted().Connector().Close()

		for name, call := range map[string]func(context.Context) error{
			"Wait":   func(ctx context.Context) error { _, err := client.Wait(ctx); return err },
			"Accept": func(ctx context.Context) error { _, err := listener.Accept(ctx, endpoint.Config{}); return err },
			"Dial": func(ctx context.Context) error {
				_, err := endpoint.Dial(ctx, listener.Addr().String(), endpoint.Config{}, target.Options()...)
				return err
			},
		} {
			ctx, cancel := context.WithTimeoutCause(t.Context(), 10*time.Millisecond, errors.New("the program's cause"))
			err := call(ctx)
			cancel()
			want(t, err, nd.IOTimeout)
			fixture.Equal(t, name+" matches the context's error", errors.Is(err, context.DeadlineExceeded), true)
		}

		must(t, client.QueuePair().Send(nil, nil, 0)) // which finds no Receive
		for err == nil {
			_, err = client.Wait(fixture.Context(t))
		}
		if errors.Is(err, context.DeadlineExceeded) || target.Has(fixture.TellsRefusal) && !errors.Is(err, nd.IOTimeout) {
			t.Errorf("the connection ended with %v", err)
		}
	})
}

func TestEndpointReportsAWriteThatThePeerRefuses(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		listener, ctx := listenForEndpoints(t, target), fixture.Context(t)
		accepted := startAccept(t, listener, endpoint.Config{})
		client, err := endpoint.Dial(ctx, listener.Addr().String(), endpoint.Config{}, target.Options()...)
		must(t, err)
		defer client.Close()
		defer accepted().Connector().Close()

		data := make([]byte, 8)
		region, err := client.Register(data, 0)
		must(t, err)
		must(t, client.QueuePair().Write(nil, []nd.SGE{region.SGE(data)}, 4096, region.GetRemoteToken(), 0))
		_, err = client.Wait(ctx)
		_ = client.Connector().NotifyDisconnect(ctx) // Close is to give the reason.
		switch {
		case target.Has(fixture.AwaitsVerdict):
			want(t, err, nd.AccessViolation)
			must(t, client.Close())
		case target.Has(fixture.TellsRefusal):
			want(t, client.Close(), nd.AccessViolation, "the peer may lack")
		default:
			_, err = client.Wait(ctx)
			fixture.WantOneOf(t, err, nd.ConnectionDisconnected, nd.ConnectionAborted)
		}
	})
}
