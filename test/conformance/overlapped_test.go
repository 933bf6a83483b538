package conformance

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// An overlappedObject is IND2Overlapped.
type overlappedObject interface {
	CancelOverlappedRequests() error
	GetOverlappedResult(ov *nd.Overlapped, wait bool) error
	Close() error
}

// A longCall is a call, in both its forms, that nothing will complete.
type longCall struct {
	name     string
	object   overlappedObject
	async    func(*nd.Overlapped) error
	blocking func(context.Context) error
}

// longCalls returns one of each kind that can be made again after it was canceled.
func longCalls(t *testing.T, target fixture.Target) []longCall {
	connected, peer := fixture.Pair(t, target, qp.Config{})
	queue, shared := connected.NewCQ(0), connected.NewSRQ(srq.Config{})
	listener, vacant := connected.Listen(0), connected.NewConnector()
	deaf, caller := peer.Listen(0), connected.NewEnd(qp.Config{})
	return []longCall{
		{"CompletionQueue.Notify", queue,
			func(ov *nd.Overlapped) error { return queue.NotifyAsync(nd.NotifyAny, ov) },
			func(ctx context.Context) error { return queue.Notify(ctx, nd.NotifyAny) }},
		{"SharedReceiveQueue.Notify", shared, shared.NotifyAsync, shared.Notify},
		{"GetConnectionRequest", listener,
			func(ov *nd.Overlapped) error { return listener.GetConnectionRequestAsync(vacant, ov) },
			func(ctx context.Context) error { return listener.GetConnectionRequest(ctx, vacant) }},
		{"Connect", caller.Connector,
			func(ov *nd.Overlapped) error {
				return caller.Connector.ConnectAsync(caller.QueuePair, deaf.Address, cm.Params{}, ov)
			},
			func(ctx context.Context) error {
				return caller.Connector.Connect(ctx, caller.QueuePair, deaf.Address, cm.Params{})
			}},
		{"NotifyDisconnect", connected.Connector, connected.Connector.NotifyDisconnectAsync, connected.Connector.NotifyDisconnect},
	}
}

func eachLongCall(t *testing.T, test func(*testing.T, longCall)) {
	each(t, func(t *testing.T, target fixture.Target) {
		for _, call := range longCalls(t, target) {
			t.Run(call.name, func(t *testing.T) { test(t, call) })
		}
	})
}

func TestCancelCompletesACallOnceAndLeavesTheObjectUsable(t *testing.T) {
	eachLongCall(t, func(t *testing.T, call longCall) {
		var port nd.CompletionPort
		ov := &nd.Overlapped{Port: &port}
		for range 3 {
			want(t, call.async(ov), nd.Pending)
			want(t, call.object.GetOverlappedResult(ov, false), nd.Pending)
			must(t, call.object.CancelOverlappedRequests())
			want(t, call.object.GetOverlappedResult(ov, false), nd.Canceled, "CancelOverlappedRequests")
			if first, second := port.Poll(), port.Poll(); first != ov || second != nil {
				t.Fatalf("the port holds %p and %p, want only %p", first, second, ov)
			}
		}
	})
}

func TestContextEndsABlockingCall(t *testing.T) {
	eachLongCall(t, func(t *testing.T, call longCall) {
		expiring, release := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer release()
		expired := call.blocking(expiring)
		want(t, expired, nd.IOTimeout)

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(5*time.Millisecond, cancel)
		abandoned := call.blocking(ctx)
		want(t, abandoned, nd.Canceled)
		if !errors.Is(expired, context.DeadlineExceeded) || !errors.Is(abandoned, context.Canceled) {
			t.Errorf("%q and %q must match the errors of their contexts", expired, abandoned)
		}
	})
}

func TestCloseCancelsAPendingCallAndRefusesTheNext(t *testing.T) {
	eachLongCall(t, func(t *testing.T, call longCall) {
		ov := start(t, call.async)
		wait := fixture.Go(t, func() error { return call.object.GetOverlappedResult(ov, true) })
		must(t, call.object.Close())
		want(t, ov.Err(), nd.Canceled, "was closed")
		want(t, wait(), nd.Canceled)
		want(t, call.blocking(fixture.Context(t)), nd.InvalidHandle, "is closed")
	})
}

func TestRefusedCallIsFinalAndReachesNoPort(t *testing.T) {
	eachLongCall(t, func(t *testing.T, call longCall) {
		var port nd.CompletionPort
		want(t, call.async(nil), nd.InvalidParameter, "nil")
		want(t, call.object.GetOverlappedResult(nil, true), nd.InvalidParameter, "nil")

		busy := start(t, call.async)
		want(t, call.async(busy), nd.InvalidParameter, "earlier call")
		want(t, busy.Err(), nd.Pending)

		must(t, call.object.Close())
		ov := &nd.Overlapped{Port: &port}
		want(t, call.async(ov), nd.InvalidHandle)
		want(t, ov.Err(), nd.InvalidHandle)
		if port.Poll() != nil {
			t.Error("a refused call was queued to the port")
		}
	})
}

// drainPort returns the contexts of the canceled calls that a port holds.
func drainPort(t *testing.T, port *nd.CompletionPort) (contexts []any) {
	t.Helper()
	for ov := port.Poll(); ov != nil; ov = port.Poll() {
		want(t, ov.Err(), nd.Canceled)
		contexts = append(contexts, ov.Context)
	}
	return contexts
}

// Microsoft: ndcq.
func TestCanceledNotifysReachThePortInTheOrderOfTheCancels(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		queues := []*cq.CompletionQueue{node.NewCQ(node.Info.MaxCompletionQueueDepth), node.NewCQ(node.Info.MaxCompletionQueueDepth)}
		var port nd.CompletionPort
		calls := []*nd.Overlapped{{Port: &port, Context: 0}, {Port: &port, Context: 1}}
		order := []any{0, 1}
		for range 2 * rounds(target, 1000, 100) {
			for i, queue := range queues {
				want(t, queue.NotifyAsync(nd.NotifyAny, calls[i]), nd.Pending)
			}
			for _, i := range order {
				must(t, queues[i.(int)].CancelOverlappedRequests())
			}
			fixture.Equal(t, "completions", drainPort(t, &port), order)
			slices.Reverse(order)
		}
	})
}

// Microsoft: ndcq.
func TestOneCancelEndsEveryNotifyOldestFirst(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		queue := fixture.Open(t, target).NewCQ(0)
		var port nd.CompletionPort
		calls := []*nd.Overlapped{{Port: &port, Context: 0}, {Port: &port, Context: 1}}
		for range rounds(target, 1000, 100) {
			for _, ov := range calls {
				want(t, queue.NotifyAsync(nd.NotifyAny, ov), nd.Pending)
			}
			must(t, queue.CancelOverlappedRequests())
			fixture.Equal(t, "completions", drainPort(t, &port), []any{0, 1})
		}
	})
}

func TestOneEventLoopDrivesAWholeConnection(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		listener := server.Listen(0)
		message := fixture.Buffer{Bytes: fixture.Pattern(1, 100), Region: client.NewRegion()}
		inbox := server.Zeros(100)
		must(t, server.Receive("in", inbox.All()))

		var port nd.CompletionPort
		underWay := 0
		// Each call carries the code that goes on from it.
		call := func(begin func(*nd.Overlapped) error, then func()) {
			want(t, begin(&nd.Overlapped{Port: &port, Context: then}), nd.Pending)
			underWay++
		}
		nothing := func() {}
		register := func(ov *nd.Overlapped) error { return message.Region.RegisterAsync(message.Bytes, 0, ov) }
		connect := func(ov *nd.Overlapped) error {
			return client.Connector.ConnectAsync(client.QueuePair, listener.Address, cm.Params{}, ov)
		}
		getRequest := func(ov *nd.Overlapped) error { return listener.GetConnectionRequestAsync(server.Connector, ov) }
		accept := func(ov *nd.Overlapped) error { return server.Connector.AcceptAsync(server.QueuePair, cm.Params{}, ov) }
		notify := func(ov *nd.Overlapped) error { return server.ReceiveCQ.NotifyAsync(nd.NotifyAny, ov) }

		call(register, func() {
			call(connect, func() {
				call(client.Connector.CompleteConnectAsync, func() {
					must(t, client.Send("out", message.All(), 0))
					call(client.Connector.NotifyDisconnectAsync, func() { call(message.Region.DeregisterAsync, nothing) })
				})
			})
		})
		call(getRequest, func() {
			call(accept, func() { call(notify, func() { call(server.Connector.DisconnectAsync, nothing) }) })
		})
		for ctx := fixture.Context(t); underWay > 0; underWay-- {
			ov, err := port.Wait(ctx)
			must(t, err)
			must(t, ov.Err())
			ov.Context.(func())()
		}
		server.Expect(received("in", 100))
		fixture.SameBytes(t, "the message", inbox.Bytes, message.Bytes)
		fixture.Equal(t, "the token after Deregister", message.Region.GetLocalToken(), 0)
	})
}
