package shm

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestAPeerThatTakesItsSendBackHoldsUpNobodyElse(t *testing.T) {
	node := fixture.Open(t, target)
	shared := node.NewSRQ(srq.Config{})
	fickle, patient := node.NewEndOn(shared, qp.Config{}), node.NewEndOn(shared, qp.Config{})
	for _, end := range []*fixture.End{fickle, patient} {
		p := join(t, end)
		p.send("")
		p.await(func() bool { return p.word(theirSide+asleepAt).Load() == sleepsForResponses }) // not for requests, without a Receive
		if end == fickle {
			p.word(ourRings).Store(0)
		}
	}
	fixture.Must(t, shared.Receive("only", nil))
	patient.Expect(fixture.Received("only", 0))
}

func TestPairsThatCompeteForOneReceiveAreAllServed(t *testing.T) {
	const clients, messages = 4, 300
	node := fixture.Open(t, target)
	shared, queue := node.NewSRQ(srq.Config{}), node.NewCQ(1)
	for range clients {
		client := node.NewEnd(qp.Config{InitiatorQueueDepth: messages})
		fixture.Join(client, node.NewEndOn(shared, qp.Config{ReceiveCQ: queue}))
		for range messages {
			fixture.Must(t, client.Send(nil, nil, nd.OpSilentSuccess))
		}
	}
	for range clients * messages {
		fixture.Must(t, shared.Receive(nil, nil))
		fixture.Must(t, fixture.Take(t, queue, 1)[0].Err())
	}
}

func TestSmallSendsBetweenLargeOnesSurviveAFullRing(t *testing.T) {
	const count = 200
	client, server := fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: count, ReceiveQueueDepth: count})
	source, inbox := client.Filled(1, ringSize), server.Zeros(ringSize)
	sizes := []int{ringSize/8 + 8, 8, ringSize, 100}
	for i := range count {
		fixture.Must(t, server.Receive(i, inbox.All()))
		fixture.Must(t, client.Send(i, source.SGEs(0, sizes[i%len(sizes)]), nd.OpDefer))
	}
	for i := range count {
		client.Expect(fixture.Sent(i))
		server.Expect(fixture.Received(i, sizes[i%len(sizes)]))
	}
}

// An exchange leaves the headers of earlier laps standing in the ring.
func TestALongExchangeRepeatsNothing(t *testing.T) {
	client, server := fixture.Pair(t, target, qp.Config{InlineDataSize: 8})
	ends, inboxes := [2]*fixture.End{client, server}, [2]fixture.Buffer{client.Zeros(8), server.Zeros(8)}
	message, results := []nd.SGE{{Buffer: make([]byte, 8)}}, make([]nd.Result, 2)
	for i := range uint64(1 << 17) {
		from, to, inbox := ends[i%2], ends[1-i%2], inboxes[1-i%2]
		fixture.Must(t, to.Receive(nil, inbox.All()))
		if to.ReceiveCQ.GetResults(results) > 0 {
			t.Fatalf("a message arrived before number %d was sent", i)
		}
		le.PutUint64(message[0].Buffer, i)
		fixture.Must(t, from.Send(nil, message, nd.OpInline|nd.OpSilentSuccess))
		for to.ReceiveCQ.GetResults(results) == 0 { //nolint:revive // spins
		}
		if got := le.Uint64(inbox.Bytes); got != i || results[0].Status != nd.Success {
			t.Fatalf("message %d arrived as %d, with %v", i, got, results[0].Status)
		}
	}
}
