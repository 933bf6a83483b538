package conformance

import (
	"errors"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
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
