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
