package shm

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestTheAcknowledgementInASlotThatWaitedIsNotTakenForALaterOne(t *testing.T) {
	node := fixture.Open(t, target)
	shared := node.NewSRQ(srq.Config{})
	end := node.NewEndOn(shared, qp.Config{InitiatorQueueDepth: slots})
	p := join(t, end)
	p.put(kindSend|last, nil) // acknowledges 0 slots, and finds no Receive

	for lap := range 1 << 16 / slots {
		for i := range slots {
			flags := nd.OpDefer | nd.OpSilentSuccess
			if i == slots-1 {
				flags = 0
			}
			fixture.Must(t, end.Send(lap, nil, flags))
		}
		if lap < 1<<16/slots-1 {
			p.word(ourSide + consumedAt).Add(slots)
			p.say([]byte{'W'})
			end.Expect(fixture.Sent(lap))
		}
	}
	// In 16 bits, 0 is now also the number of our last slot.
	fixture.Must(t, shared.Receive("late", nil))
	end.Expect(fixture.Received("late", 0))
	fixture.Must(t, end.Flush())
	for range slots {
		fixture.Equal(t, "the status of a Send that the peer never took", end.Next(nd.RequestTypeSend).Status, nd.Canceled)
	}
}

func TestAPeerThatTakesItsSendBackHoldsUpNobodyElse(t *testing.T) {
	node := fixture.Open(t, target)
	shared := node.NewSRQ(srq.Config{})
	fickle, patient := node.NewEndOn(shared, qp.Config{}), node.NewEndOn(shared, qp.Config{})
	for _, end := range []*fixture.End{fickle, patient} {
		p := join(t, end)
		p.put(kindSend|last, nil)
		p.await(func() bool { return p.word(theirSide+asleepAt).Load() == 0 }) // it wants no slots while it starves
		if end == fickle {
			p.word(ourRing).Store(0)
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

func TestSmallSendsBetweenLargeOnesSurviveAFullBulk(t *testing.T) {
	const count = 200
	client, server := fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: count, ReceiveQueueDepth: count})
	source, inbox := client.Filled(1, bulkSize), server.Zeros(bulkSize)
	sizes := []int{bulkSize/8 + 8, 8, bulkSize, 100}
	for i := range count {
		fixture.Must(t, server.Receive(i, inbox.All()))
		fixture.Must(t, client.Send(i, source.SGEs(0, sizes[i%len(sizes)]), nd.OpDefer))
	}
	for i := range count {
		client.Expect(fixture.Sent(i))
		server.Expect(fixture.Received(i, sizes[i%len(sizes)]))
	}
}

// A slot's number has 16 bits, and an exchange leaves the ring's headers standing.
func TestALongExchangeRepeatsNothing(t *testing.T) {
	client, server := fixture.Pair(t, target, qp.Config{InlineDataSize: 8})
	ends, inboxes := [2]*fixture.End{client, server}, [2]fixture.Buffer{client.Zeros(8), server.Zeros(8)}
	message, results := []nd.SGE{{Buffer: make([]byte, 8)}}, make([]nd.Result, 2)
	for i := range uint64(2 * (1<<16 + 2*slots)) {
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
