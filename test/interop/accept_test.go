package interop

import (
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// siw can overlook what follows its reply at once, until more arrives. These two tests
// are the ends of many connections, whose only message is sent without a pause.
const eagerPort, eagerClients = 7001, 30

var eagerSizes = []int{8, 1 << 20}

func acrossFromPeer(t *testing.T) (local, peer netip.Addr) {
	peer = testenv.NeedPeer(t)
	local, err := adapter.ResolveAddress(peer)
	fixture.Must(t, err)
	return local, peer
}

func TestGuestHearsClientsThatSendAtOnce(t *testing.T) {
	local, _ := acrossFromPeer(t)
	node := fixture.Open(t, fixture.DeviceTarget(local))
	listener := node.NewListener()
	fixture.Must(t, listener.Bind(netip.AddrPortFrom(local, eagerPort)))
	fixture.Must(t, listener.Listen(0))
	for _, size := range eagerSizes {
		in := node.Zeros(size)
		for client := range eagerClients {
			end := node.NewEnd(qp.Config{})
			fixture.Must(t, end.Receive(client, in.All()))
			fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
			t.Logf("client %d sends %d bytes", client, size)
			fixture.Must(t, end.Connector.Accept(fixture.Context(t), end.QueuePair, cm.Params{}))
			end.Expect(fixture.Received(client, size))
			fixture.Must(t, end.Connector.Disconnect(fixture.Context(t)))
		}
	}
}

func TestHostSendsAtOnce(t *testing.T) {
	local, peer := acrossFromPeer(t)
	node := fixture.Open(t, fixture.Target{Provider: "iwarp", Address: local})
	for _, size := range eagerSizes {
		out := node.Filled(1, size)
		for client := range eagerClients {
			end := node.NewEnd(qp.Config{})
			connectOnceListening(t, end, netip.AddrPortFrom(peer, eagerPort))
			fixture.Must(t, end.Send(client, out.All(), 0))
			end.Expect(fixture.Sent(client))
			_ = end.AwaitEnd() // which shows that the message has arrived; siw may reset the connection
		}
	}
}
