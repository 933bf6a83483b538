package conformance

import (
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// Microsoft: NdReceiveConnClosed.
func TestEveryWayToLeaveCancelsTheRequestsOfBothSides(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		for way, leave := range map[string]func(*testing.T, *fixture.End) error{
			"Disconnect":         func(t *testing.T, e *fixture.End) error { return e.Connector.Disconnect(fixture.Context(t)) },
			"Flush":              func(_ *testing.T, e *fixture.End) error { return e.Flush() },
			"queue pair's Close": func(_ *testing.T, e *fixture.End) error { return e.Close() },
			"connector's Close":  func(_ *testing.T, e *fixture.End) error { return e.Connector.Close() },
		} {
			for _, who := range []string{"client", "server"} {
				t.Run(who+" "+way, func(t *testing.T) {
					leaver, other := fixture.Pair(t, target, qp.Config{})
					if who == "server" {
						leaver, other = other, leaver
					}
					must(t, leaver.Receive("in", nil))
					must(t, other.Receive("in", nil))
					ended := start(t, other.Connector.NotifyDisconnectAsync)
					must(t, leave(t, leaver))
					leaver.Expect(canceled(opReceive, "in"))

					must(t, outcome(t, ended)) // though the other side has not polled
					want(t, other.Err(), nd.ConnectionDisconnected)
					other.Expect(canceled(opReceive, "in"))
					must(t, other.Send("late", nil, 0))
					other.Expect(canceled(opSend, "late"))
				})
			}
		}
	})
}

func TestNotifyDisconnectTellsWhoLeft(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		ctx, own := fixture.Context(t), start(t, client.Connector.NotifyDisconnectAsync)
		must(t, client.Connector.Disconnect(ctx))
		want(t, outcome(t, own), nd.ConnectionDisconnected, "this side")
		for range 2 {
			want(t, client.Connector.NotifyDisconnect(ctx), nd.ConnectionDisconnected, "this side")
			must(t, server.Connector.NotifyDisconnect(ctx))
			must(t, server.Connector.Disconnect(ctx))
			must(t, client.Connector.Disconnect(ctx))
		}
	})
}

func TestQueuePairCannotBeReusedAfterDisconnect(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		must(t, client.Connector.Disconnect(fixture.Context(t)))
		want(t, client.NewConnector().Connect(fixture.Context(t), client.QueuePair, server.Listen(0).Address, cm.Params{}),
			nd.ConnectionInvalid, "create a new one", "disconnected")
	})
}

func TestBothSidesMayDisconnectAtOnce(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		for range rounds(target, 20, 5) {
			client, server := near.NewEnd(qp.Config{}), far.NewEnd(qp.Config{})
			fixture.Join(client, server)
			ctx := fixture.Context(t)
			wait := fixture.Go(t, func() error { return server.Connector.Disconnect(ctx) })
			must(t, client.Connector.Disconnect(ctx))
			must(t, wait())
			want(t, client.Err(), nd.ConnectionDisconnected)
			want(t, server.Err(), nd.ConnectionDisconnected)
		}
	})
}

func TestWhatSucceededBeforeDisconnectIsDelivered(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const count, size = 16, 64 * kib
		client, server := fixture.Pair(t, target, qp.Config{})
		source, inbox := client.Filled(1, count*size), server.Zeros(count*size)
		for i := range count {
			must(t, server.Receive(i, inbox.SGEs(i*size, (i+1)*size)))
			must(t, client.Send(i, source.SGEs(i*size, (i+1)*size), 0))
		}
		for i := range count {
			client.Expect(sent(i))
		}
		must(t, client.Connector.Disconnect(fixture.Context(t)))
		must(t, client.Adapter.Close())
		want(t, server.AwaitEnd(), nd.ConnectionDisconnected)
		for i := range count {
			server.Expect(received(i, size))
		}
		fixture.SameBytes(t, "the messages", inbox.Bytes, source.Bytes)
	})
}
