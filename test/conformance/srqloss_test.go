package conformance

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestNoSharedReceiveIsLostWhenAConnectionEndsAmidASend(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const depth, size = 64, 200_000
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		shared, results := far.NewSRQ(srq.Config{Depth: depth}), far.NewCQ(depth)
		source, inbox := near.Filled(1, size), far.Zeros(size)
		connect := func() (client, server *fixture.End) {
			client, server = near.NewEnd(qp.Config{}), far.NewEndOn(shared, qp.Config{ReceiveCQ: results})
			fixture.Join(client, server)
			return client, server
		}
		outstanding := map[any]bool{}
		retire := func(taken []nd.Result) {
			for _, result := range taken {
				if !outstanding[result.RequestContext] || result.Status != nd.Success && result.Status != nd.Canceled {
					t.Fatalf("unexpected result %+v", result)
				}
				delete(outstanding, result.RequestContext)
			}
		}
		for i := range depth {
			must(t, shared.Receive(i, inbox.All()))
			outstanding[i] = true
		}

		for round := range 4 {
			client, server := connect()
			for range 12 {
				must(t, client.Send(nil, source.All(), 0))
			}
			retire(fixture.Take(t, results, 1))
			must(t, []*fixture.End{server, client}[round%2].Close())
			_ = server.Connector.NotifyDisconnect(fixture.Context(t)) // It is awaited whatever the cause.
			taken := make([]nd.Result, depth)
			retire(taken[:results.GetResults(taken)])
		}

		// Each Receive that has no result yet must still serve a message.
		client, _ := connect()
		for len(outstanding) > 0 {
			must(t, client.Send(nil, nil, 0))
			client.Expect(sent(nil))
			retire(fixture.Take(t, results, 1))
		}
	})
}
