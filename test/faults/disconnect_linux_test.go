package faults

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

func TestDataOutlivesASenderThatDisconnectsAndExits(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		sender, sink := startPuppet(t, target), newSink(t, open(t, target))
		sender.tell(orderSource, sink.listener.Address)
		sink.accept()
		fixture.Equal(t, "messages that arrived", sink.drain(), streamLength)
		fixture.Must(t, fixture.Go(t, sender.command.Wait)())
	})
}

func TestDataBeforeADisconnectReachesAReceiverThatWasStopped(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		node, receiver := open(t, target), startPuppet(t, target)
		address := receiver.listen(orderServe)
		stream := dialSource(t, node, receiver.listen(orderSink))
		dialFlow(t, node, address, traffic.Style{}).works() // by when the receiver has seen the stream established
		// On shm only the peer's process can make a Send succeed.
		stopsLate := target.Transport == fixture.SharedMem
		if !stopsLate {
			receiver.stop()
		}
		firstResult := fixture.Start(t, func(ov *nd.Overlapped) error { return stream.InitiatorCQ.NotifyAsync(nd.NotifyAny, ov) })
		stream.post()
		fixture.Must(t, fixture.Outcome(t, firstResult))
		if stopsLate {
			receiver.stop()
		}
		disconnect := fixture.Start(t, stream.Connector.DisconnectAsync)
		succeeded := stream.results()
		receiver.resume()

		var arrived int
		if receiver.hearNumbers(&arrived); succeeded == 0 || arrived < succeeded {
			t.Errorf("%d Sends succeeded, and %d arrived", succeeded, arrived)
		}
		fixture.WantOneOf(t, fixture.Outcome(t, disconnect), nd.Success, nd.IOTimeout) // a slow machine may use up its wait
	})
}
