package samples

import (
	"encoding/binary"
	"net/netip"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// These tests play Microsoft's side of each protocol with code of their own, so
// that a mistake which both ends of a sample share does not go unseen.

const microsoftsBuffer = 4<<20 + 40

func newPeer(t *testing.T) *fixture.End {
	t.Helper()
	return fixture.Open(t, fixture.Target{Provider: iwarp.provider, Address: iwarp.ip}).NewEnd(qp.Config{})
}

// dial connects to a sample's server and returns its private data.
func dial(t *testing.T, peer *fixture.End, server *process) []byte {
	t.Helper()
	address := netip.MustParseAddrPort(server.address())
	fixture.Must(t, peer.Connector.Connect(fixture.Context(t), peer.QueuePair, address, cm.Params{}))
	data, err := peer.Connector.GetPrivateData()
	fixture.Must(t, err)
	fixture.Must(t, peer.Connector.CompleteConnect(fixture.Context(t)))
	return data
}

// answer starts a sample's client and accepts it.
func answer(t *testing.T, peer *fixture.End, line string, params cm.Params) *process {
	t.Helper()
	listener := peer.Listen(0)
	client := iwarp.client(t, line, listener.Address.String())
	fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), peer.Connector))
	fixture.Must(t, peer.Connector.Accept(fixture.Context(t), peer.QueuePair, params))
	return client
}

func send(t *testing.T, peer *fixture.End, sges []nd.SGE) {
	t.Helper()
	fixture.Must(t, peer.Send(nil, sges, 0))
	peer.Expect(fixture.Sent(nil))
}

func describe(message []byte, window fixture.Buffer) {
	token, _ := window.Token().MarshalBinary()
	copy(message, token)
	binary.LittleEndian.PutUint64(message[8:], window.At(0))
}

func described(t *testing.T, message []byte) (address uint64, token nd.RemoteToken) {
	t.Helper()
	fixture.Must(t, token.UnmarshalBinary(message[:4]))
	return binary.LittleEndian.Uint64(message[8:]), token
}

func TestNdpingClientSpendsOnlyItsCredits(t *testing.T) {
	const depth = 9
	peer := newPeer(t)
	buffer := peer.Zeros(8)
	for range depth {
		fixture.Must(t, peer.Receive(nil, buffer.All()))
	}
	client := answer(t, peer, "ndping --size 8 --iters 11 --warmup 0", cm.Params{PrivateData: []byte{depth - 1, 0, 0, 0}})
	for range depth - 1 {
		peer.Expect(fixture.Received(nil, 8))
		fixture.Must(t, peer.Receive(nil, buffer.All()))
	}
	peer.ExpectNothing()

	send(t, peer, peer.Zeros(1).All())
	peer.Expect(fixture.Received(nil, 8), fixture.Received(nil, 8), fixture.Received(nil, 8), fixture.Received(nil, 0))
	send(t, peer, nil)
	client.succeeds()
}

func TestNdpingServerGrantsHalfItsCredits(t *testing.T) {
	server, peer := iwarp.server(t, "ndping"), newPeer(t)
	buffer := peer.Zeros(4 << 20)
	fixture.Must(t, peer.Receive("grant", buffer.All()))
	fixture.Must(t, peer.Receive("answer", buffer.All()))
	credits := int(binary.LittleEndian.Uint32(dial(t, peer, server)))
	fixture.Equal(t, "the remainder of credits by two", credits%2, 0)

	send(t, peer, buffer.All())
	for range credits/2 - 1 {
		send(t, peer, buffer.SGEs(0, 1))
	}
	peer.Expect(fixture.Received("grant", 1))
	send(t, peer, nil)
	peer.Expect(fixture.Received("answer", 0))
	fixture.Must(t, peer.Connector.Disconnect(fixture.Context(t)))
	server.succeeds()
}

func TestNdrpingServerDescribesItsWindow(t *testing.T) {
	server, peer := iwarp.server(t, "ndrping"), newPeer(t)
	buffer := peer.Zeros(microsoftsBuffer)
	fixture.Must(t, peer.Receive(nil, buffer.All()))
	dial(t, peer, server)
	peer.Expect(fixture.Received(nil, microsoftsBuffer))
	fixture.Equal(t, "read limit", int(binary.LittleEndian.Uint32(buffer.Bytes[4:])), peer.Info.MaxInboundReadLimit)

	address, token := described(t, buffer.Bytes)
	fixture.Must(t, peer.Write(nil, buffer.All(), address, token, nd.OpSilentSuccess))
	fixture.Must(t, peer.Send(nil, nil, 0))
	server.succeeds()
}

func TestNdrpingpongClientWritesItsLetters(t *testing.T) {
	peer := newPeer(t)
	window, inbound, outbound := peer.Zeros(microsoftsBuffer+32), peer.Zeros(16), peer.Zeros(16)
	fixture.Must(t, peer.Receive("window", inbound.All()))
	fixture.Must(t, peer.Receive("goodbye", inbound.All()))
	client := answer(t, peer, "ndrpingpong --size 8 --iters 1 --warmup 1", cm.Params{})
	peer.Expect(fixture.Received("window", 16))
	address, token := described(t, inbound.Bytes)
	describe(outbound.Bytes, window)
	send(t, peer, outbound.All())

	for _, turn := range []struct {
		size       int
		ping, pong byte
	}{{40, 'A', 'B'}, {8, 'X', 'Y'}} {
		fixture.Must(t, peer.WaitByte(fixture.Context(t), &window.Bytes[turn.size-1], turn.ping))
		reply := peer.Zeros(turn.size)
		reply.Bytes[turn.size-1] = turn.pong
		fixture.Must(t, peer.Write(nil, reply.All(), address, token, nd.OpSilentSuccess))
	}
	peer.Expect(fixture.Received("goodbye", 0))
	client.succeeds()
}

// Microsoft's client fails if its goodbye succeeds, so the server must not wait for that.
func TestNdrpingpongServerLeavesAfterItsLastWrite(t *testing.T) {
	const size = 4 << 20
	server, peer := iwarp.server(t, "ndrpingpong --size 4M --iters 1 --warmup 0"), newPeer(t)
	window, inbound, outbound := peer.Zeros(size), peer.Zeros(16), peer.Zeros(16)
	fixture.Must(t, peer.Receive("window", inbound.All()))
	dial(t, peer, server)
	describe(outbound.Bytes, window)
	fixture.Must(t, peer.Send(nil, outbound.All(), nd.OpSilentSuccess))
	peer.Expect(fixture.Received("window", 16))
	address, token := described(t, inbound.Bytes)

	ping := peer.Zeros(size)
	ping.Bytes[size-1] = 'X'
	fixture.Must(t, peer.Write(nil, ping.All(), address, token, nd.OpSilentSuccess))
	fixture.Want(t, peer.AwaitEnd(), nd.ConnectionDisconnected)
	fixture.Equal(t, "the last byte of the answer", window.Bytes[size-1], 'Y')
	fixture.Must(t, peer.Send("goodbye", nil, 0))
	peer.Expect(fixture.Failed(nd.RequestTypeSend, "goodbye", nd.Canceled))
	server.succeeds()
}

func TestAPeerOfAnotherVersionIsRefusedWithBothNumbers(t *testing.T) {
	const remedy = "; run the same release at both ends"
	for line, c := range map[string]struct{ data, want string }{
		"ndping":  {"\x02\x00\x00\x00\x09", "client speaks version 4 of ndping's protocol, and the server version 9"},
		"ndrping": {"\x09", "client speaks version 4 of ndrping's protocol, and the server version 9"},
	} {
		peer := newPeer(t)
		answer(t, peer, line, cm.Params{PrivateData: []byte(c.data)}).fails(c.want + remedy)
	}

	for program, c := range map[string]struct{ data, want string }{
		"ndrping": {"\x09", "client speaks version 9 of ndrping's protocol, and the server version 4"},
		"ndkv":    {"ndkv9", "client speaks version 9 of ndkv's protocol, and the server version 1"},
	} {
		server := iwarp.server(t, program)
		expectMatch(t, refusal(t, server, []byte(c.data)), c.want+remedy)
		if program == "ndrping" {
			server.fails(c.want + remedy)
		}
	}
}

// refusal returns the private data with which a server rejects a request.
func refusal(t *testing.T, server *process, data []byte) string {
	t.Helper()
	peer := newPeer(t)
	err := peer.Connector.Connect(fixture.Context(t), peer.QueuePair, netip.MustParseAddrPort(server.address()), cm.Params{PrivateData: data})
	fixture.Want(t, err, nd.ConnectionRefused)
	reason, err := peer.Connector.GetPrivateData()
	fixture.Must(t, err)
	return string(reason)
}

func TestNdpingpongServerExpectsItsScheduleOfAForeignClient(t *testing.T) {
	for _, sizes := range [][]int{{40, 8, 8}, {40, 8}} {
		server, peer := iwarp.server(t, "ndpingpong --size 8 --iters 2 --warmup 1"), newPeer(t)
		buffer := peer.Zeros(40)
		fixture.Equal(t, "the length of the private data", len(dial(t, peer, server)), 0)
		for _, size := range sizes {
			fixture.Must(t, peer.Receive(nil, buffer.All()))
			fixture.Must(t, peer.Send(nil, buffer.SGEs(0, size), nd.OpSilentSuccess))
			peer.Expect(fixture.Received(nil, size))
		}
		fixture.Must(t, peer.Connector.Disconnect(fixture.Context(t)))
		if len(sizes) == 3 {
			server.succeeds()
		} else {
			server.fails("ended early")
		}
	}
}

func TestNdrpingClientWritesToAForeignServerForADuration(t *testing.T) {
	peer := newPeer(t)
	window := peer.Zeros(microsoftsBuffer)
	fixture.Must(t, peer.Receive("goodbye", nil))
	client := answer(t, peer, "ndrping --size 8 --duration 10ms --warmup 0 --json", cm.Params{InboundReadLimit: 1})
	describe(window.Bytes, window)
	fixture.Must(t, peer.Send(nil, window.All(), nd.OpSilentSuccess))
	peer.Expect(fixture.Received("goodbye", 0))
	if r := parseJSON(t, client.succeeds())[0]; r.Seconds < 0.01 || r.ServerLoad != nil {
		t.Errorf("got %+v, want 10 ms or more, and no load of the server", r)
	}
}

func TestNdrpingpongGivesUpOnAForeignClientThatWritesNothing(t *testing.T) {
	t.Parallel()
	server, peer := iwarp.server(t, "ndrpingpong --size 8"), newPeer(t)
	fixture.Must(t, peer.Receive(nil, peer.Zeros(16).All()))
	dial(t, peer, server)
	send(t, peer, peer.Zeros(16).All())
	server.fails("wrote nothing.*same schedule")
}

func TestAForeignPeerCannotFollowTheNewFlags(t *testing.T) {
	for _, line := range []string{"ndping --pairs 2", "ndrpingpong --bidirectional", "ndrping --atomic", "ndpingpong --duration 1s"} {
		want := strings.Fields(line)[1] + " needs this SDK's .* at both ends"
		answer(t, newPeer(t), line, cm.Params{}).fails(want)
		expectMatch(t, refusal(t, iwarp.server(t, line), nil), want)
	}
}

func TestAServersRefusalStaysText(t *testing.T) {
	peer := newPeer(t)
	listener := peer.Listen(0)
	client := iwarp.client(t, "ndping", listener.Address.String())
	fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), peer.Connector))
	fixture.Must(t, peer.Connector.Reject([]byte("no\x1b[2J\nway\x00\x00")))
	client.fails(`the server refuses: no\[2Jway \(`)
}

func TestAServerOutlastsAClientThatLeavesDuringTheHandshake(t *testing.T) {
	server, peer := iwarp.server(t, "ndpingpong"), newPeer(t)
	fixture.Must(t, peer.Connector.Connect(fixture.Context(t), peer.QueuePair, netip.MustParseAddrPort(server.address()), cm.Params{}))
	fixture.Must(t, peer.Connector.Close())
	iwarp.client(t, "ndpingpong --size 8 --iters 1 --warmup 0", server.address()).succeeds()
	server.succeeds()
}

func TestAServerThatAwaitsFurtherConnectionsKeepsToItsClient(t *testing.T) {
	spy := newPeer(t)
	answer(t, spy, "ndpingpong --pairs 2", cm.Params{})
	hello, err := spy.Connector.GetPrivateData()
	fixture.Must(t, err)

	server, peer := iwarp.server(t, "ndpingpong"), newPeer(t)
	fixture.Must(t, peer.Connector.Connect(fixture.Context(t), peer.QueuePair, netip.MustParseAddrPort(server.address()), cm.Params{PrivateData: hello}))
	fixture.Must(t, peer.Connector.CompleteConnect(fixture.Context(t)))
	iwarp.client(t, "ndpingpong --pairs 2", server.address()).fails("the server refuses: it has another client")
	fixture.Must(t, peer.Connector.Close())
	server.fails("the client left before")
}
