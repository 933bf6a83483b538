package conformance

import (
	"errors"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// refill posts Receives until the queue is full, and returns how many it took.
func refill(t *testing.T, shared *srq.SharedReceiveQueue, sge []nd.SGE) (count int) {
	t.Helper()
	for ; count <= shared.Config().Depth; count++ {
		err := shared.Receive(nil, sge)
		if errors.Is(err, nd.NoMoreEntries) {
			return count
		}
		must(t, err)
	}
	t.Fatalf("the queue took %d Receives, which is more than its depth", count)
	return count
}

// useReceives leaves the results of count empty messages at the server.
func useReceives(t *testing.T, client, server *fixture.End, count int) {
	t.Helper()
	for range count {
		must(t, client.Send(nil, nil, 0))
		client.Expect(sent(nil))
	}
	arrive(t, client, server)
}

func TestSharedQueueKeepsItsDepthWhenResultsAreLeftBehind(t *testing.T) {
	const depth, used = 8, 5
	each(t, func(t *testing.T, target fixture.Target) {
		for name, leave := range map[string]func(*testing.T, *fixture.End){
			"completion queue": func(t *testing.T, e *fixture.End) { must(t, e.ReceiveCQ.Close()) },
			"queue pair": func(t *testing.T, e *fixture.End) {
				must(t, e.Close())
				fixture.Take(t, e.ReceiveCQ, used)
			},
			"both": func(t *testing.T, e *fixture.End) {
				must(t, e.Close())
				fixture.Take(t, e.ReceiveCQ, 1)
				must(t, e.ReceiveCQ.Close())
			},
		} {
			t.Run(name, func(t *testing.T) {
				shared, clients, servers := sharing(t, target, srq.Config{Depth: depth}, 2)
				fixture.Equal(t, "room at first", refill(t, shared, nil), depth)
				useReceives(t, clients[0], servers[0], used)
				leave(t, servers[0])
				fixture.Equal(t, "room after the Close", refill(t, shared, nil), used)

				useReceives(t, clients[1], servers[1], depth)
				fixture.Take(t, servers[1].ReceiveCQ, depth)
				fixture.Equal(t, "room after another queue pair has used all", refill(t, shared, nil), depth)
			})
		}
	})
}

func TestSharedQueueKeepsItsDepthWhenAQueuePairClosesInMidMessage(t *testing.T) {
	const depth = 4
	each(t, func(t *testing.T, target fixture.Target) {
		shared, clients, servers := sharing(t, target, srq.Config{Depth: depth}, 1)
		client, server, size := clients[0], servers[0], rounds(target, 4*mib, 256*kib)
		source, inbox := client.Zeros(size), server.Zeros(size)
		refill(t, shared, inbox.All())
		for range depth {
			must(t, client.Send(nil, source.All(), 0))
		}
		server.Expect(received(nil, size))
		must(t, server.Close())
		results := 1 + server.ReceiveCQ.GetResults(make([]nd.Result, depth))
		fixture.Equal(t, "room, against the results", refill(t, shared, inbox.All()), results)
	})
}

func TestSharedReceiveCountsUntilItsResultIsTaken(t *testing.T) {
	const depth, used, threshold = 6, 4, 3
	each(t, func(t *testing.T, target fixture.Target) {
		shared, clients, servers := sharing(t, target, srq.Config{Depth: depth, NotifyThreshold: threshold}, 1)
		refill(t, shared, nil)
		low := start(t, shared.NotifyAsync)
		useReceives(t, clients[0], servers[0], used)
		// The threshold counts only the Receives that no message has used.
		must(t, outcome(t, low))
		must(t, shared.Notify(fixture.Context(t)))

		fixture.Equal(t, "room before any result is taken", refill(t, shared, nil), 0)
		fixture.Take(t, servers[0].ReceiveCQ, 1)
		fixture.Equal(t, "room after one result", refill(t, shared, nil), 1)
		fixture.Take(t, servers[0].ReceiveCQ, used-1)
		fixture.Equal(t, "room after the others", refill(t, shared, nil), used-1)
	})
}

func TestRefillingASharedQueueCannotOverrunALaggingConsumer(t *testing.T) {
	const depth, pairs = 8, 2
	each(t, func(t *testing.T, target fixture.Target) {
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		shared, queue := far.NewSRQ(srq.Config{Depth: depth}), far.NewCQ(depth)
		var clients, servers [pairs]*fixture.End
		for i := range pairs {
			clients[i], servers[i] = near.NewEnd(qp.Config{}), far.NewEndOn(shared, qp.Config{ReceiveCQ: queue})
			fixture.Join(clients[i], servers[i])
		}
		// In each round the peer uses every Receive there is, and the consumer takes one result.
		for round := range 3 * depth {
			client := clients[round%pairs]
			for range refill(t, shared, nil) {
				must(t, client.Send(nil, nil, nd.OpSilentSuccess))
			}
			// A Read cannot pass the Sends.
			source, sink := far.Zeros(1), near.Zeros(1)
			must(t, client.Read(nil, sink.All(), source.At(0), source.Token(), 0))
			arrival := client.Next(opRead)
			must(t, fixture.Take(t, queue, 1)[0].Err())
			must(t, queue.Err())
			must(t, arrival.Err())
		}
	})
}
