package conformance

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// Providers take shortcuts for chains of small inline Sends, most of all for a
// receiver that polls.

const chained = nd.OpInline | nd.OpSilentSuccess | nd.OpDefer

// spinFor takes count results without ever sleeping, up to batch at a time.
func spinFor(t fixture.T, end *fixture.End, count, batch int) (results []nd.Result) {
	t.Helper()
	ctx, room := fixture.Context(t), make([]nd.Result, batch)
	for len(results) < count {
		must(t, ctx.Err())
		results = append(results, room[:end.ReceiveCQ.GetResults(room)]...)
	}
	return results
}

func TestBurstsOfSmallSendsArriveWholeAndInOrder(t *testing.T) {
	const longest, place = 100, inlineSize + 1
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: longest, ReceiveQueueDepth: longest, InlineDataSize: inlineSize})
		inboxes := []fixture.Buffer{server.Zeros(longest * place), server.Zeros(longest * place)}
		rapid.Check(t, func(t *rapid.T) {
			sizes := rapid.SliceOfN(rapid.IntRange(0, inlineSize), 1, 3).Draw(t, "sizes")
			count, run := rapid.IntRange(1, longest).Draw(t, "count"), rapid.IntRange(1, 20).Draw(t, "run")
			var expected []nd.Result
			images := [][]byte{slices.Clone(inboxes[0].Bytes), slices.Clone(inboxes[1].Bytes)}
			for i := range count {
				region, at, data := i/(run+3)%2, i*place, fixture.Pattern(i+run, sizes[i/run%len(sizes)])
				must(t, server.Receive(i, inboxes[region].SGEs(at, at+place)))
				copy(images[region][at:], data)
				expected = append(expected, received(i, len(data)))
				expected[i].QueuePairContext = "server"
				flags := chained
				if i == count-1 {
					flags = nd.OpInline
				}
				must(t, client.Send(nil, []nd.SGE{{Buffer: data}}, flags))
			}
			fixture.Equal(t, "results", spinFor(t, server, count, rapid.IntRange(1, longest).Draw(t, "batch")), expected)
			must(t, fixture.Take(t, client.InitiatorCQ, 1)[0].Err())
			for i, image := range images {
				fixture.SameBytes(t, "a region", inboxes[i].Bytes, image)
			}
		})
	})
}

func TestARefusalInMidBurstIsBlamedOnItsSend(t *testing.T) {
	const count, short = 12, 9
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InlineDataSize: 8})
		inbox := server.Zeros(8)
		for i := range count {
			room := inbox.All()
			if i == short {
				room = inbox.SGEs(0, 7)
			}
			must(t, server.Receive(i, room))
			must(t, client.Send(i, []nd.SGE{{Buffer: make([]byte, 8)}}, chained))
		}
		client.InitiatorCQ.GetResults(nil)
		for i := range short {
			server.Expect(received(i, 8))
		}
		server.Expect(failed(opReceive, short, nd.DataOverrun))
		if target.Has(fixture.AwaitsVerdict) {
			client.Expect(failed(opSend, short, nd.DataError), canceled(opSend, short+1))
		}
	})
}

func TestABurstWaitsForTheRestOfItsReceives(t *testing.T) {
	const count = 10
	fixture.EachWithStrict(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		shared, client := node.NewSRQ(srq.Config{}), node.NewEnd(qp.Config{InlineDataSize: 1})
		server, inbox := node.NewEndOn(shared, qp.Config{}), node.Zeros(count)
		fixture.Join(client, server)
		posted := 0
		replenish := func(upTo int) {
			for ; posted < upTo; posted++ {
				must(t, shared.Receive(posted, inbox.SGEs(posted, posted+1)))
			}
		}
		if replenish(3); !target.Has(fixture.SendWaits) {
			replenish(count)
		}
		data := fixture.Pattern(1, count)
		for i := range count {
			must(t, client.Send(nil, []nd.SGE{{Buffer: data[i : i+1]}}, chained))
		}
		client.InitiatorCQ.GetResults(nil)
		for i := range count {
			replenish(i + 1)
			server.Expect(received(i, 1))
		}
		fixture.SameBytes(t, "the messages", inbox.Bytes, data)
	})
}
