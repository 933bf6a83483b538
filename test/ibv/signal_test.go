package ibv

import (
	"context"
	"errors"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// Silent Binds and Invalidates are signalled all the same. There are more here
// than the device's completion queue holds, and nobody polls it.
func TestHiddenCompletionsWaitForRoom(t *testing.T) {
	const rounds = 300
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		client := node.NewEnd(qp.Config{InitiatorCQ: node.NewCQ(1), InitiatorQueueDepth: 2*rounds + 1})
		server := fixture.Open(t, target).NewEnd(qp.Config{})
		fixture.Join(client, server)
		memory, window := client.Zeros(64), client.NewWindow()

		fixture.Must(t, server.Receive("in", nil))
		const flags = nd.OpSilentSuccess | nd.OpDefer
		for range rounds {
			fixture.Must(t, client.Bind(nil, memory.Region, window, memory.Bytes, flags|nd.OpAllowRead))
			fixture.Must(t, client.Invalidate(nil, window, flags))
		}
		fixture.Must(t, client.Send("out", nil, 0))
		server.Expect(fixture.Received("in", 0))
		client.Expect(fixture.Sent("out"))
		fixture.Must(t, client.InitiatorCQ.Err())
	})
}

func TestSilentStreamsOfEveryDepthArriveWhole(t *testing.T) {
	const writes, size = 200, 8
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		for _, depth := range []int{1, 2, 3, 4, 64} {
			client := near.NewEnd(qp.Config{InitiatorCQ: near.NewCQ(1), InitiatorQueueDepth: depth})
			server := far.NewEnd(qp.Config{})
			fixture.Join(client, server)
			from, to := near.Zeros(writes*size), far.Zeros(writes*size)
			want := fixture.Pattern(depth, writes*size)
			copy(from.Bytes, want)

			ctx := fixture.Context(t)
			for at := 0; at < len(want); at += size {
				persist(ctx, t, func() error {
					return client.Write(nil, from.SGEs(at, at+size), to.At(at), to.Token(), nd.OpSilentSuccess)
				})
			}
			fixture.Must(t, server.Receive("in", nil))
			persist(ctx, t, func() error { return client.Send("out", nil, 0) })
			client.Expect(fixture.Sent("out"))
			server.Expect(fixture.Received("in", 0))
			fixture.SameBytes(t, "the Writes", to.Bytes, want)
		}
	})
}

// persist posts until the queue has room.
func persist(ctx context.Context, t *testing.T, post func() error) {
	t.Helper()
	err := post()
	for errors.Is(err, nd.NoMoreEntries) && ctx.Err() == nil {
		err = post()
	}
	fixture.Must(t, err)
}

// No completion ever reports these Sends, but the end must not cancel them. Only the last
// few may be canceled: rxe flushes a Send that has arrived if it has not yet processed
// the acknowledgement.
func TestTheEndKeepsUnsignalledSuccessesSilent(t *testing.T) {
	const checked, following = 3, 4
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: 64})
		for i := range checked + following {
			fixture.Must(t, server.Receive(i, nil))
			fixture.Must(t, client.Send(i, nil, nd.OpSilentSuccess))
			server.Expect(fixture.Received(i, 0))
		}
		fixture.Ping(server, client) // which usually follows the acknowledgements
		fixture.Must(t, client.Connector.Disconnect(fixture.Context(t)))
		results := make([]nd.Result, checked+following)
		for _, result := range results[:client.InitiatorCQ.GetResults(results)] {
			if result.Status != nd.Canceled || result.RequestContext.(int) < checked {
				t.Errorf("unexpected result %+v", result)
			}
		}
		client.ExpectNothing()
	})
}

func TestAnEmptyReadAfterAFullOneMovesNothing(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: 1})
		from, to := server.Filled(1, 64), client.Zeros(64)
		read := func(sges []nd.SGE) {
			for range 4 { // round the device's queue
				fixture.Must(t, client.Read(nil, sges, from.At(0), from.Token(), 0))
				client.Expect(fixture.Done(nd.RequestTypeRead, nil))
			}
		}
		read(to.All())
		clear(to.Bytes)
		// If siw is still busy, it answers with as much as it sent last.
		fixture.Must(t, client.Receive("empty", nil))
		fixture.Must(t, server.Send("empty", nil, 0))
		client.Expect(fixture.Received("empty", 0))
		read(nil)
		fixture.SameBytes(t, "the buffer of the earlier Reads", to.Bytes, make([]byte, 64))
	})
}
