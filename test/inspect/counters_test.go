package inspect

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const messages, size = 5, 3000

func counters(t *testing.T, end *fixture.End) nd.Counters {
	t.Helper()
	now, err := end.Adapter.QueryCounters()
	fixture.Must(t, err)
	return now
}

// expectGrowth waits until the first of the counters that the adapter has is up by least.
func expectGrowth(t *testing.T, end *fixture.End, before nd.Counters, least uint64, names ...nd.Counter) {
	t.Helper()
	for _, name := range names {
		if start, ok := before[name]; ok {
			fixture.Eventually(t, func() error {
				if now := counters(t, end)[name]; now < start+least {
					return fmt.Errorf("%s went from %d to %d, want %d more", name, start, now, least)
				}
				return nil
			})
			return
		}
	}
	t.Fatalf("none of %v is in %v", names, before)
}

func exchange(t *testing.T, client, server *fixture.End) {
	t.Helper()
	out, in := client.Filled(1, size), server.Zeros(size)
	for range messages {
		fixture.Must(t, server.Receive("in", in.All()))
		fixture.Must(t, client.Send("out", out.All(), 0))
		client.Expect(fixture.Sent("out"))
		server.Expect(fixture.Received("in", size))
	}
}

func TestCountersMoveWithTraffic(t *testing.T) {
	for _, target := range fixture.Targets() {
		if target.Transport != fixture.DeviceIWARP && target.Address.Is4() {
			t.Run(target.Name, func(t *testing.T) { checkCounters(t, target) })
		}
	}
}

func checkCounters(t *testing.T, target fixture.Target) {
	client, server := fixture.Pair(t, target, qp.Config{})
	fixture.Ping(client, server)
	sent, received := counters(t, client), counters(t, server)
	exchange(t, client, server)
	if target.IsDevice() {
		expectGrowth(t, client, sent, messages, "sent_pkts", "port_xmit_packets")
		expectGrowth(t, server, received, messages, "rcvd_pkts", "port_rcv_packets")
		return
	}
	sent[nd.CounterMessagesSent] += messages
	sent[nd.CounterBytesSent] += messages * size
	received[nd.CounterMessagesReceived] += messages
	received[nd.CounterBytesReceived] += messages * size
	fixture.Equal(t, "the sender's counters", counters(t, client), sent)
	fixture.Equal(t, "the receiver's counters", counters(t, server), received)

	fixture.Must(t, client.Write("bad", client.Zeros(8).All(), 8, 1, 0))
	_, _ = client.AwaitEnd(), server.AwaitEnd()
	expectGrowth(t, server, received, 1, nd.CounterConnectionErrors)
}

func TestBothEndsCountAccessesToLentMemory(t *testing.T) {
	for _, target := range fixture.Targets() {
		if !target.Has(fixture.GlobalAtomics) { // only the software providers count messages
			continue
		}
		t.Run(target.Name, func(t *testing.T) {
			const count = 1000
			client, server := fixture.Pair(t, target, qp.Config{})
			local, lent := client.Zeros(100), server.Lendable(100, fixture.AtomicRights)
			for range count {
				fixture.Must(t, client.Write(nil, local.SGEs(0, 3, 100), lent.At(0), lent.Token(), 0))
				fixture.Must(t, client.Read(nil, local.SGEs(0, 30), lent.At(0), lent.Token(), 0))
				fixture.Must(t, client.FetchAndAdd(nil, local.SGEs(40, 48), lent.At(0), lent.Token(), 1, 0))
				fixture.Take(t, client.InitiatorCQ, 3)
			}
			check := func() {
				t.Helper()
				fixture.Equal(t, "the target's counters", counters(t, server), nd.Counters{
					nd.CounterMessagesReceived: count, nd.CounterBytesReceived: count * 100,
					nd.CounterMessagesSent: 2 * count, nd.CounterBytesSent: count * 38, nd.CounterConnectionErrors: 0,
				})
				fixture.Equal(t, "the initiator's counters", counters(t, client), nd.Counters{
					nd.CounterMessagesSent: count, nd.CounterBytesSent: count * 100,
					nd.CounterMessagesReceived: 2 * count, nd.CounterBytesReceived: count * 38, nd.CounterConnectionErrors: 0,
				})
			}
			check()
			fixture.Must(t, client.Connector.Disconnect(fixture.Context(t)))
			fixture.Must(t, server.Close())
			check()
		})
	}
}

const guestPort = 47602

// Soft-iWARP has only its interface's counters, which miss its traffic to itself.
// So this test runs both in the guest and on its host.
func TestCountersOfAnIWARPDevice(t *testing.T) {
	peer := testenv.NeedPeer(t)
	local, err := adapter.ResolveAddress(peer)
	fixture.Must(t, err)
	if len(testenv.Devices()) == 0 {
		sendToGuest(t, local, peer)
		return
	}
	node := fixture.Open(t, fixture.DeviceTarget(local))
	end := node.NewEnd(qp.Config{})
	listener := node.NewListener()
	fixture.Must(t, listener.Bind(netip.AddrPortFrom(local, guestPort)))
	fixture.Must(t, listener.Listen(0))
	before, in := counters(t, end), end.Zeros(messages*size)
	fixture.Must(t, end.Receive("in", in.All()))
	fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
	fixture.Must(t, end.Connector.Accept(fixture.Context(t), end.QueuePair, cm.Params{}))
	end.Expect(fixture.Received("in", messages*size))
	expectGrowth(t, end, before, messages*size, "netdev_rx_bytes")
}

func sendToGuest(t *testing.T, local, peer netip.Addr) {
	end := fixture.Open(t, fixture.Target{Provider: "iwarp", Address: local}).NewEnd(qp.Config{})
	fixture.Eventually(t, func() error {
		return end.Connector.Connect(fixture.Context(t), end.QueuePair, netip.AddrPortFrom(peer, guestPort), cm.Params{})
	})
	fixture.Must(t, end.Connector.CompleteConnect(fixture.Context(t)))
	fixture.Must(t, end.Send("out", end.Filled(1, messages*size).All(), 0))
	end.Expect(fixture.Sent("out"))
	fixture.WantOneOf(t, end.AwaitEnd(), nd.ConnectionDisconnected, nd.ConnectionAborted)
}
