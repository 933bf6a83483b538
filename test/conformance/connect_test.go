package conformance

import (
	"fmt"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// expectPrivateData checks what the peer said last.
func expectPrivateData(t *testing.T, e *fixture.End, data []byte) {
	t.Helper()
	got, err := e.Connector.GetPrivateData()
	must(t, err)
	expected := append([]byte{}, data...)
	if !e.Target.Has(fixture.ExactPrivateData) && len(got) > len(data) {
		expected = append(expected, make([]byte, len(got)-len(data))...)
	}
	fixture.SameBytes(t, "the private data", got, expected)
}

func expectReadLimits(t *testing.T, e *fixture.End, inbound, outbound int) {
	t.Helper()
	in, out, err := e.Connector.GetReadLimits()
	must(t, err)
	fixture.Equal(t, "the inbound and outbound read limits", []int{in, out}, []int{inbound, outbound})
}

// grantedReads returns the outbound read limit that the active side ends up with.
func grantedReads(target fixture.Target, offered, accepted int) int {
	if target.Has(fixture.AcceptLowersReads) {
		return accepted
	}
	return offered
}

func addresses(t *testing.T, e *fixture.End) (local, peer netip.AddrPort) {
	t.Helper()
	local, err := e.Connector.GetLocalAddress()
	must(t, err)
	peer, err = e.Connector.GetPeerAddress()
	must(t, err)
	return local, peer
}

// Microsoft: ndmw sends the 36 bytes.
func TestEachSideSeesThePeersTermsBeforeItAnswers(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		for _, size := range []int{0, 1, 36} {
			client, server := fixture.Ends(t, target, qp.Config{})
			listener, question := server.Listen(0), fixture.Pattern(1, size)
			connect := client.StartConnect(listener, cm.Params{InboundReadLimit: 2, OutboundReadLimit: 5, PrivateData: question})
			clear(question)
			must(t, listener.GetConnectionRequest(fixture.Context(t), server.Connector))
			expectPrivateData(t, server, fixture.Pattern(1, size))
			expectReadLimits(t, server, 5, 2)
			serverAddress, clientAddress := addresses(t, server)
			want(t, connect.Err(), nd.Pending)

			accept := server.StartAccept(cm.Params{InboundReadLimit: 3, OutboundReadLimit: 1, PrivateData: fixture.Pattern(2, size)})
			must(t, outcome(t, connect))
			expectPrivateData(t, client, fixture.Pattern(2, size))
			expectReadLimits(t, client, 1, grantedReads(target, 5, 3))
			local, peer := addresses(t, client)
			if local != clientAddress || peer != listener.Address || serverAddress != listener.Address {
				t.Errorf("the client sees %v to %v and the server %v to %v; the listener is %v", local, peer, clientAddress, serverAddress, listener.Address)
			}
			if target.Has(fixture.AcceptAwaitsComplete) {
				want(t, accept.Err(), nd.Pending)
			}
			must(t, client.Connector.CompleteConnect(fixture.Context(t)))
			must(t, outcome(t, accept))
			expectReadLimits(t, server, 3, 1)
		}
	})
}

func TestReadLimitsAreLoweredToTheAdapterAndThePeer(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const plenty = 1 << 20
		info := fixture.Open(t, target).Info
		most := min(info.MaxInboundReadLimit, info.MaxOutboundReadLimit)
		for _, c := range []struct{ offer, answer, agreed [2]int }{
			{offer: [2]int{plenty, plenty}, answer: [2]int{plenty, plenty}, agreed: [2]int{most, most}},
			{offer: [2]int{1, 2}, answer: [2]int{plenty, plenty}, agreed: [2]int{1, 2}},
			{offer: [2]int{0, 4}, answer: [2]int{4, 4}, agreed: [2]int{0, 4}},
			{offer: [2]int{4, 4}, answer: [2]int{0, 3}, agreed: [2]int{3, 0}},
			{offer: [2]int{0, 0}, answer: [2]int{0, 0}, agreed: [2]int{0, 0}},
		} {
			t.Run(fmt.Sprint(c.offer, c.answer), func(t *testing.T) {
				client, server := fixture.Ends(t, target, qp.Config{})
				fixture.JoinWith(client, server,
					cm.Params{InboundReadLimit: c.offer[0], OutboundReadLimit: c.offer[1]},
					cm.Params{InboundReadLimit: c.answer[0], OutboundReadLimit: c.answer[1]})
				outbound := grantedReads(target, min(c.offer[1], most), c.agreed[1])
				expectReadLimits(t, client, c.agreed[0], outbound)
				expectReadLimits(t, server, c.agreed[1], c.agreed[0])
				readAtLimit(t, client, server, outbound)
				readAtLimit(t, server, client, c.agreed[0])
			})
		}
	})
}

// readAtLimit shows that the agreed limit holds in practice.
func readAtLimit(t *testing.T, reader, peer *fixture.End, limit int) {
	t.Helper()
	source, sink := peer.Filled(1, 4*kib), reader.Zeros(4*kib)
	if limit == 0 {
		want(t, reader.Read(nil, sink.All(), source.At(0), source.Token(), 0), nd.InvalidDeviceRequest, "limit is 0", "OutboundReadLimit")
	}
	count := min(3*limit, reader.Config().InitiatorQueueDepth)
	for i := range count {
		must(t, reader.Read(i, sink.All(), source.At(0), source.Token(), nd.OpDefer))
	}
	for i := range count {
		reader.Expect(done(opRead, i))
	}
	fixture.Ping(reader, peer)
}

// Microsoft: NdLargePrivateData.
func TestTooMuchPrivateDataLeavesTheConnectorUsable(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		listener, ctx := server.Listen(0), fixture.Context(t)
		caller, callee := client.Info.MaxCallerData, server.Info.MaxCalleeData
		data := func(size int) cm.Params { return cm.Params{PrivateData: fixture.Pattern(1, size)} }

		want(t, client.Connector.Connect(ctx, client.QueuePair, listener.Address, data(caller+1)),
			nd.InvalidBufferSize, strconv.Itoa(caller+1), "MaxCallerData of "+strconv.Itoa(caller))
		want(t, client.Connector.Connect(ctx, client.QueuePair, listener.Address, cm.Params{InboundReadLimit: -1}), nd.InvalidParameter, "-1")
		connect := fixture.Request(client, server, listener, data(caller))
		expectPrivateData(t, server, data(caller).PrivateData)

		want(t, server.Connector.Accept(ctx, server.QueuePair, data(callee+1)),
			nd.InvalidBufferSize, strconv.Itoa(callee+1), "MaxCalleeData of "+strconv.Itoa(callee))
		want(t, server.Connector.Reject(data(callee+1).PrivateData), nd.InvalidBufferSize, "MaxCalleeData")
		fixture.Finish(client, server, connect, data(callee))
		expectPrivateData(t, client, data(callee).PrivateData)
	})
}

func TestPassiveSideMaySendFirst(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		fixture.Ping(server, client)
	})
}

// A Receive may complete before Accept or CompleteConnect does, and an event
// loop answers it at once.
func TestPostsDuringTheLastStepOfTheHandshakeAreKept(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		must(t, client.Receive("in", nil))
		must(t, server.Receive("in", nil))
		connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
		accept := server.StartAccept(cm.Params{})
		must(t, server.Send("out", nil, 0))
		must(t, outcome(t, connect))
		complete := start(t, client.Connector.CompleteConnectAsync)
		must(t, client.Send("out", nil, 0))
		client.Expect(sent("out"), received("in", 0))
		server.Expect(sent("out"), received("in", 0))
		must(t, outcome(t, accept))
		must(t, outcome(t, complete))
	})
}

// A server takes a failed Accept for a client that never came, and waits for the next.
func TestAcceptSucceedsThoughTheFirstMessageEndsTheConnection(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		must(t, server.Receive("in", server.Zeros(1).All()))
		connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
		accept := server.StartAccept(cm.Params{})
		tooLong := client.Zeros(2).All()
		must(t, outcome(t, connect))
		complete := start(t, client.Connector.CompleteConnectAsync)
		must(t, client.Send("out", tooLong, 0))
		fixture.Equal(t, "the Receive's status", server.Next(nd.RequestTypeReceive).Status, nd.DataOverrun)
		must(t, outcome(t, accept))
		must(t, outcome(t, complete))
	})
}

func TestSlowProgramsAreNotTimedOut(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const dawdle = 1500 * time.Millisecond // longer than any wait for a Receive
		client, server := fixture.Ends(t, target, qp.Config{})
		connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
		time.Sleep(dawdle)
		accept := server.StartAccept(cm.Params{})
		must(t, outcome(t, connect))
		time.Sleep(dawdle)
		must(t, client.Connector.CompleteConnect(fixture.Context(t)))
		must(t, outcome(t, accept))
		fixture.Ping(client, server)
	})
}

func TestConnectorWithoutAPeerRefusesWhatNeedsOne(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		end, ctx := fixture.Open(t, target).NewEnd(qp.Config{}), fixture.Context(t)
		c := end.Connector
		_, _, limitsErr := c.GetReadLimits()
		for op, err := range map[string]error{
			"CompleteConnect":  c.CompleteConnect(ctx),
			"Accept":           c.Accept(ctx, end.QueuePair, cm.Params{}),
			"Reject":           c.Reject(nil),
			"GetReadLimits":    limitsErr,
			"GetPrivateData":   errorOf(c.GetPrivateData()),
			"GetLocalAddress":  errorOf(c.GetLocalAddress()),
			"GetPeerAddress":   errorOf(c.GetPeerAddress()),
			"NotifyDisconnect": c.NotifyDisconnect(ctx),
			"Disconnect":       c.Disconnect(ctx),
		} {
			want(t, err, nd.ConnectionInvalid, op+":", "has no peer")
		}
	})
}

func TestBoundConnectorTellsTheAddressThatItWillUse(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		must(t, client.Connector.Bind(client.AnyPort()))
		bound, err := client.Connector.GetLocalAddress()
		must(t, err)
		want(t, errorOf(client.Connector.GetPeerAddress()), nd.ConnectionInvalid)
		fixture.Join(client, server)
		local, _ := addresses(t, client)
		_, seen := addresses(t, server)
		fixture.Equal(t, "the addresses", []string{local.String(), seen.String()}, []string{bound.String(), bound.String()})
	})
}

// Microsoft: NdDualConnection.
func TestConnectorAndQueuePairServeOneConnection(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		listener, ctx, spare := server.Listen(0), fixture.Context(t), client.NewEnd(qp.Config{})
		must(t, client.Connector.Bind(client.AnyPort()))
		want(t, client.Connector.Bind(client.AnyPort()), nd.AddressAlreadyAssociated)
		refuseSecond := func() {
			want(t, client.Connector.Bind(client.AnyPort()), nd.AddressAlreadyAssociated)
			want(t, client.Connector.Connect(ctx, spare.QueuePair, listener.Address, cm.Params{}), nd.ConnectionActive, "the connector")
			want(t, spare.Connector.Connect(ctx, client.QueuePair, listener.Address, cm.Params{}), nd.ConnectionActive, "the queue pair")
			want(t, listener.GetConnectionRequest(ctx, server.Connector), nd.ConnectionActive)
			want(t, server.Connector.Accept(ctx, server.QueuePair, cm.Params{}), nd.ConnectionActive)
		}
		connect := fixture.Request(client, server, listener, cm.Params{})
		accept := server.StartAccept(cm.Params{})
		must(t, outcome(t, connect))
		refuseSecond()
		must(t, client.Connector.CompleteConnect(ctx))
		must(t, outcome(t, accept))
		refuseSecond()
		want(t, client.Connector.CompleteConnect(ctx), nd.ConnectionInvalid)
		fixture.Ping(client, server)
	})
}

// Microsoft: NdInvalidIP.
func TestConnectRefusesWhatIsNotAHostAndPort(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		end := fixture.Open(t, target).NewEnd(qp.Config{})
		for remote, status := range map[netip.AddrPort]nd.Status{
			netip.AddrPortFrom(netip.IPv4Unspecified(), 54350): nd.BadNetworkName,
			netip.AddrPortFrom(netip.IPv6Unspecified(), 54350): nd.BadNetworkName,
			end.AnyPort(): nd.InvalidAddress,
			{}:            nd.InvalidAddress,
		} {
			want(t, end.Connector.ConnectAsync(end.QueuePair, remote, cm.Params{}, new(nd.Overlapped)), status)
		}
	})
}

func TestConnectorUsesThePortItIsBoundTo(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		want(t, client.Connector.Bind(netip.AddrPortFrom(foreignAddress, 0)), nd.InvalidAddress, foreignAddress.String(), target.Address.String())
		want(t, client.Connector.Bind(server.Listen(0).Address), nd.SharingViolation)
		chosen := bindPrivatePort(t, target, client.Connector.Bind)
		fixture.Join(client, server)
		rival := client.NewEnd(qp.Config{})
		if err := rival.Connector.Bind(chosen); err == nil {
			_, peerAddress := addresses(t, client)
			want(t, rival.Connector.Connect(fixture.Context(t), rival.QueuePair, peerAddress, cm.Params{}), nd.AddressAlreadyExists)
		} else {
			want(t, err, nd.SharingViolation, chosen.String())
		}
		local, _ := addresses(t, client)
		_, peer := addresses(t, server)
		if local != chosen || peer != chosen {
			t.Errorf("bound to %v, but the client says %v and the server %v", chosen, local, peer)
		}
	})
}

func TestFlushEndsAConnectThatWaits(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		deaf := server.Listen(0)
		// The Flush falls before, within and after the start of the Connect.
		for range rounds(target, 100, 10) {
			attempt := client.NewEnd(client.Config())
			wait := fixture.Go(t, attempt.Flush)
			fixture.WantOneOf(t, client.Connector.Connect(fixture.Context(t), attempt.QueuePair, deaf.Address, cm.Params{}),
				nd.Canceled, nd.ConnectionInvalid)
			must(t, wait())
		}

		// Nothing of those queue pairs stays with the connector, even on the other side.
		fixture.Join(server, client)
		ended := start(t, client.Connector.NotifyDisconnectAsync)
		fixture.Ping(server, client)
		want(t, ended.Err(), nd.Pending)
		must(t, server.Connector.Disconnect(fixture.Context(t)))
		must(t, outcome(t, ended))
	})
}

// siw can overlook what follows its answer at once, until more arrives. Between two of its
// own that is rare; test/interop meets it often.
func TestMessageThatFollowsTheHandshakeAtOnceArrives(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		listener := far.Listen(0)
		for _, size := range []int{8, mib} {
			out, in := near.Filled(1, size), far.Zeros(size)
			for round := range 30 {
				client, server := near.NewEnd(qp.Config{}), far.NewEnd(qp.Config{})
				must(t, server.Receive(round, in.All()))
				connect := fixture.Request(client, server, listener, cm.Params{})
				accept := server.StartAccept(cm.Params{})
				must(t, outcome(t, connect))
				must(t, client.Connector.CompleteConnect(fixture.Context(t)))
				must(t, client.Send(round, out.All(), 0))
				must(t, outcome(t, accept))
				server.Expect(received(round, size))
			}
		}
	})
}
