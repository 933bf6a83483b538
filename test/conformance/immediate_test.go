package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestImmediateComesAfterItsDataAndLeavesTheReceiveAlone(t *testing.T) {
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		client, server := fixture.Pair(t, target, qp.Config{})
		const largest = mib + 5
		remote, inbox := zeros(server.Node, largest+1, nd.MRAllowRemoteWrite), server.Filled(0, 64)
		for i, size := range []int{0, 1, 24, 25, 64, 4096, 70_001, largest} {
			source, immediate := client.Filled(i+1, size+1), math.MaxUint32-0x01020304*uint32(i)
			must(t, server.Receive(i, [][]nd.SGE{nil, inbox.All()}[i%2]))
			must(t, client.WriteWithImmediate(i, source.SGEs(0, size/3, size), remote.At(0), remote.Token(), immediate, 0))
			server.Expect(notified(i, size, immediate))
			fixture.SameBytes(t, "the target", remote.Bytes[:size+1], append(slices.Clone(source.Bytes[:size]), 0))
			client.Expect(done(opWrite, i))
		}
		fixture.SameBytes(t, "the Receive's buffer", inbox.Bytes, fixture.Pattern(0, 64))
	})
}

// One slot and one result serve each kind in turn, so nothing may be left over in either.
func TestImmediatesAndSendsTakeReceivesInTurn(t *testing.T) {
	eachExtended(t, func(t *testing.T, target fixture.Target) {
		for _, useSRQ := range []bool{false, true} {
			client, node := fixture.Open(t, target).NewEnd(qp.Config{InitiatorQueueDepth: 1, InlineDataSize: 16}), fixture.Open(t, target)
			server := node.NewEnd(qp.Config{ReceiveQueueDepth: 1})
			receive := server.Receive
			if useSRQ {
				shared := node.NewSRQ(srq.Config{Depth: 1})
				server, receive = node.NewEndOn(shared, qp.Config{}), shared.Receive
			}
			fixture.Join(client, server)
			remote, inbox, data := server.Zeros(16), server.Zeros(16), []nd.SGE{{Buffer: []byte("inline")}}
			var results [1]nd.Result
			expect := func(initiated, arrived nd.Result) {
				t.Helper()
				client.Expect(initiated)
				_, err := server.ReceiveCQ.Wait(fixture.Context(t), results[:])
				must(t, err)
				arrived.QueuePairContext = server.Config().Context
				fixture.Equal(t, "the result", results[0], arrived)
			}
			for i := range 3 {
				must(t, receive(i, inbox.All()))
				must(t, client.WriteWithImmediate(i, data, remote.At(i), remote.Token(), 77, nd.OpInline))
				expect(done(opWrite, i), notified(i, 6, 77))
				must(t, client.Write(i, data, remote.At(10), remote.Token(), nd.OpInline))
				client.Expect(done(opWrite, i))
				must(t, receive(i, inbox.All()))
				must(t, client.WriteWithImmediate(i, nil, 0, 0, 0, 0))
				expect(done(opWrite, i), notified(i, 0, 0))
				must(t, receive(i, nil))
				must(t, client.WriteWithImmediate(i, nil, 0, 0, 78, 0))
				expect(done(opWrite, i), notified(i, 0, 78))
				must(t, receive(i, inbox.All()))
				must(t, client.Send(i, data, nd.OpInline))
				expect(sent(i), received(i, 6))
			}
			fixture.Equal(t, "the target", string(remote.Bytes), "iiinline\x00\x00inline")
		}
	})
}

func TestImmediateWaitsForAReceiveAsASendDoes(t *testing.T) {
	fixture.EachWithStrict(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.Extended) {
			return
		}
		client, node := fixture.Open(t, target).NewEnd(qp.Config{}), fixture.Open(t, target)
		shared := node.NewSRQ(srq.Config{})
		server := node.NewEndOn(shared, qp.Config{})
		fixture.Join(client, server)
		source, remote := client.Filled(1, 100*kib), server.Zeros(100*kib)
		old, counter := server.Zeros(word), client.Register(make([]byte, word), nd.MRAllowRemoteAtomic)
		must(t, client.WriteWithImmediate(nil, source.All(), remote.At(0), remote.Token(), 9, 0))
		if !target.Has(fixture.SendWaits) {
			expectRefusal(t, client, opWrite, nd.IOTimeout)
			return
		}
		for range 3 { // whose answers come behind it
			must(t, server.FetchAndAdd(nil, old.All(), counter.At(0), counter.Token(), 1, 0))
			server.Expect(done(opAdd, nil))
		}
		must(t, shared.Receive("late", nil))
		server.Expect(notified("late", 100*kib, 9))
		fixture.SameBytes(t, "the target", remote.Bytes, source.Bytes)
		client.Expect(done(opWrite, nil))
	})
}

func TestImmediateCanSolicit(t *testing.T) {
	eachExtended(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		notify := start(t, func(ov *nd.Overlapped) error { return server.ReceiveCQ.NotifyAsync(nd.NotifySolicited, ov) })
		must(t, server.Receive(1, nil))
		must(t, server.Receive(2, nil))
		must(t, client.WriteWithImmediate(nil, nil, 0, 0, 1, nd.OpSilentSuccess))
		arrive(t, client, server)
		if target.Has(fixture.ExactSolicited) {
			want(t, notify.Err(), nd.Pending)
		}
		must(t, client.WriteWithImmediate(nil, nil, 0, 0, 2, nd.OpSendAndSolicitEvent))
		must(t, outcome(t, notify))
		server.Expect(notified(1, 0, 1), notified(2, 0, 2))
	})
}

func TestRefusedWriteBringsNoImmediate(t *testing.T) {
	eachExtended(t, func(t *testing.T, target fixture.Target) {
		for name, c := range map[string]struct {
			rights nd.MRFlags
			offset int
		}{
			"all other rights": {fixture.LocalRights | nd.MRAllowRemoteRead | nd.MRAllowRemoteAtomic, 0},
			"before the start": {fixture.AllRights, -1},
			"across the end":   {fixture.AllRights, 1},
		} {
			t.Run(name, func(t *testing.T) {
				client, server := fixture.Pair(t, target, qp.Config{})
				remote := server.Register(make([]byte, 100), c.rights)
				must(t, server.Receive("unused", nil))
				must(t, client.WriteWithImmediate(nil, client.Filled(1, 100).All(), remote.At(c.offset), remote.Token(), 9, 0))
				expectRefusal(t, client, opWrite, nd.AccessViolation)
				result := server.Next(opReceive)
				fixture.WantOneOf(t, result.Err(), nd.Canceled, nd.AccessViolation) // a card may blame the Receive
				fixture.Equal(t, "the result", result, nd.Result{Status: result.Status, QueuePairContext: "server", RequestContext: "unused"})
				fixture.SameBytes(t, "the target", remote.Bytes, make([]byte, 100))
			})
		}
	})
}

func TestBadWriteWithImmediateIsRefusedAtThePost(t *testing.T) {
	eachExtended(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{MaxInitiatorRequestSge: 1, InlineDataSize: 4})
		local, remote := client.Zeros(8), server.Zeros(8)
		post := func(e *fixture.End, sge []nd.SGE, flags nd.OpFlags) error {
			return e.WriteWithImmediate(nil, sge, remote.At(0), remote.Token(), 1, flags)
		}
		want(t, post(client, local.SGEs(0, 4, 8), 0), nd.DataOverrun, "WriteWithImmediate")
		want(t, post(client, local.All(), nd.OpInline), nd.BufferOverflow, "InlineDataSize")
		want(t, post(client, local.All(), nd.OpAllowWrite), nd.InvalidParameter7, "OpAllowWrite")
		want(t, post(client.NewEnd(qp.Config{}), local.All(), 0), nd.ConnectionInvalid)
		fixture.Ping(client, server)
	})
}
