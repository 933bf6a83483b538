package ibv

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// On iWARP each of these failures spends the device's queue pair.
func TestReceivesOutliveFailedConnects(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{ReceiveQueueDepth: 2})
		inbox := client.Zeros(16)
		fixture.Must(t, client.Receive(0, inbox.SGEs(0, 8)))
		fixture.Must(t, client.Receive(1, inbox.SGEs(8, 16)))

		fixture.Want(t, fixture.Outcome(t, client.StartConnect(server.Reserve(), fixture.Reads)), nd.ConnectionRefused, "nothing listens")

		rejecter := server.NewEnd(qp.Config{})
		connect := fixture.Request(client, rejecter, server.Listen(0), fixture.Reads)
		fixture.Must(t, rejecter.Connector.Reject(nil))
		fixture.Want(t, fixture.Outcome(t, connect), nd.ConnectionRefused, "rejected")

		silent := server.NewEnd(qp.Config{})
		connect = fixture.Request(client, silent, server.Listen(0), fixture.Reads)
		fixture.Must(t, client.Connector.CancelOverlappedRequests())
		fixture.Want(t, fixture.Outcome(t, connect), nd.Canceled)
		client.ExpectNothing()

		fixture.Join(client, server)
		fixture.Must(t, silent.Connector.Close()) // the late refusal must not reach the new connection
		message := server.Filled(1, 16)
		fixture.Must(t, server.Send(nil, message.SGEs(0, 8), 0))
		fixture.Must(t, server.Send(nil, message.SGEs(8, 16), 0))
		client.Expect(fixture.Received(0, 8), fixture.Received(1, 8))
		fixture.SameBytes(t, "the messages", inbox.Bytes, message.Bytes)
	})
}

func TestQueuesCloseUnderAConnectThatHasNoAnswer(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		connect := fixture.Request(client, server, server.Listen(0), fixture.Reads)
		fixture.Must(t, client.Close())
		fixture.Must(t, client.ReceiveCQ.Close())
		fixture.Must(t, client.InitiatorCQ.Close())
		fixture.Want(t, fixture.Outcome(t, connect), nd.Canceled)
	})
}

// This includes link-local IPv6 addresses.
func TestEveryListedAddressConnects(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		addresses, err := fixture.Open(t, target).Adapter.QueryAddressList()
		fixture.Must(t, err)
		for _, target.Address = range addresses {
			t.Log(target.Address)
			client, server := fixture.Pair(t, target, qp.Config{})
			fixture.Ping(server, client)
			peer, err := server.Connector.GetPeerAddress()
			fixture.Must(t, err)
			fixture.Equal(t, "the peer's address", peer.Addr().String(), target.Address.String())
		}
	})
}

// A reject at this point would leave the kernel resending the answer for
// minutes, and Close waiting for it.
func TestAnAcceptThatIsGivenUpClosesAndTellsThePeer(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		connect := fixture.Request(client, server, server.Listen(0), fixture.Reads)
		server.StartAccept(fixture.Reads)
		fixture.Must(t, fixture.Outcome(t, connect))
		fixture.Must(t, fixture.Go(t, server.Connector.Close)())
		fixture.WantOneOf(t, client.AwaitEnd(), nd.ConnectionAborted, nd.ConnectionDisconnected)
	})
}
