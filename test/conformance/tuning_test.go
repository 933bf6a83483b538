package conformance

import (
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestTuningOutOfRangeSpendsNothing(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		bad := map[string]cm.Params{
			"traffic class is 256": {TrafficClass: 256},
			"traffic class is -1":  {TrafficClass: -1},
			"retry count is 8":     {RetryCount: 8},
			"ACK timeout is -1s":   {ACKTimeout: -time.Second},
			"ACK timeout is 3h":    {ACKTimeout: 3 * time.Hour},
			"Receive is -1ns":      {ReceiveWait: -1},
		}
		good := cm.Params{ACKTimeout: 2 * time.Second, RetryCount: 6, ReceiveWait: time.Second}
		client, server := fixture.Ends(t, target, qp.Config{})
		listener := server.Listen(0)
		for phrase, params := range bad {
			want(t, client.Connector.Connect(fixture.Context(t), client.QueuePair, listener.Address, params), nd.InvalidParameter, phrase)
		}
		connect := fixture.Request(client, server, listener, good)
		for phrase, params := range bad {
			want(t, server.Connector.Accept(fixture.Context(t), server.QueuePair, params), nd.InvalidParameter, phrase)
		}
		fixture.Finish(client, server, connect, good)
		fixture.Ping(client, server)
	})
}

func TestTheReceiverChoosesHowLongASendWaits(t *testing.T) {
	fixture.EachWithStrict(t, func(t *testing.T, target fixture.Target) {
		if target.Transport == fixture.ProviderDLL {
			return // ND2 has no way to pass the setting on
		}
		short, long := cm.Params{ReceiveWait: 5 * time.Millisecond}, cm.Params{ReceiveWait: time.Hour}
		hasty, patient := fixture.Open(t, target, adapter.WithReceiveWait(short.ReceiveWait)), fixture.Open(t, target, adapter.WithReceiveWait(time.Hour))
		join := func(client, server *fixture.End, offer, answer cm.Params) (_, _ *fixture.End) {
			fixture.JoinWith(client, server, offer, answer)
			return client, server
		}
		if !target.Has(fixture.SendWaits) {
			sender, receiver := join(patient.NewEnd(qp.Config{}), patient.NewEnd(qp.Config{}), long, long)
			must(t, sender.Send(nil, nil, 0))
			_ = receiver.AwaitEnd() // which would take an hour if the wait applied
			return
		}

		// The Params of either side override an adapter's setting, and a shared queue ignores both.
		type late struct {
			sender, receiver *fixture.End
			receive          func(any, []nd.SGE) error
		}
		shared := hasty.NewSRQ(srq.Config{Depth: 1})
		a, b := join(hasty.NewEnd(qp.Config{}), patient.NewEnd(qp.Config{}), cm.Params{}, cm.Params{})
		c, d := join(hasty.NewEnd(qp.Config{}), hasty.NewEnd(qp.Config{}), long, cm.Params{})
		e, f := join(hasty.NewEnd(qp.Config{}), hasty.NewEndOn(shared, qp.Config{}), short, short)
		waiting := []late{{a, b, b.Receive}, {d, c, c.Receive}, {e, f, shared.Receive}}
		for _, w := range waiting {
			must(t, w.sender.Send(nil, nil, 0))
		}
		time.Sleep(1500 * time.Millisecond) // beyond the default
		for _, w := range waiting {
			must(t, w.receive(nil, nil))
			w.receiver.Expect(received(nil, 0))
			w.sender.Expect(sent(nil))
		}

		sender, _ := join(patient.NewEnd(qp.Config{}), patient.NewEnd(qp.Config{}), cm.Params{}, short)
		must(t, sender.Send(nil, nil, 0))
		expectRefusal(t, sender, opSend, nd.IOTimeout)
	})
}
