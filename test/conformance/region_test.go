package conformance

import (
	"encoding/binary"
	"testing"
	"unsafe"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// Microsoft: NdMRInvalidBuffer.
func TestRegisterRefusesBadArguments(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		region, buffer := fixture.Open(t, target).NewRegion(), make([]byte, 8)
		want(t, region.Register(nil, 0), nd.InvalidParameter, "nil")
		want(t, region.Register(buffer[:0], 0), nd.InvalidBufferSize, "empty")
		want(t, region.Register(buffer, 0x40), nd.InvalidParameter, "0x40")
		want(t, region.RegisterAsync(nil, 0, new(nd.Overlapped)), nd.InvalidParameter)
		must(t, region.Register(buffer, nd.MRDoNotSecureVM))
	})
}

func TestRegionHoldsOneBufferAtATimeAndIsReusable(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		region, sink := server.NewRegion(), client.Zeros(100)
		for seed := range 3 {
			want(t, region.Deregister(), nd.InvalidDeviceState, "holds no buffer")
			source := fixture.Buffer{Bytes: fixture.Pattern(seed, 100), Region: region}
			must(t, region.Register(source.Bytes, nd.MRAllowRemoteRead))
			want(t, region.Register(source.Bytes, 0), nd.InvalidDeviceState, "100 bytes", "Deregister first")
			must(t, client.Read(seed, sink.All(), source.At(0), source.Token(), 0))
			client.Expect(done(opRead, seed))
			fixture.SameBytes(t, "the buffer", sink.Bytes, source.Bytes)
			must(t, region.Deregister())
		}
	})
}

func TestBufferMayBeInSeveralRegions(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		first := server.Filled(1, 100)
		second, sink := server.Register(first.Bytes[10:], nd.MRAllowRemoteRead), client.Zeros(90)
		must(t, first.Region.Close())
		must(t, client.Read("read", sink.All(), second.At(0), second.Token(), 0))
		client.Expect(done(opRead, "read"))
		fixture.SameBytes(t, "the buffer", sink.Bytes, second.Bytes)
	})
}

func TestRegionServesEveryQueuePairOfItsAdapter(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		source, sink := near.Filled(1, 2), far.Zeros(2)
		for i := range 2 {
			client, server := near.NewEnd(qp.Config{}), far.NewEnd(qp.Config{})
			fixture.Join(client, server)
			must(t, client.Write(nil, source.SGEs(i, i+1), sink.At(i), sink.Token(), nd.OpSilentSuccess))
			fixture.Ping(client, server)
		}
		fixture.SameBytes(t, "both Writes", sink.Bytes, source.Bytes)
	})
}

func TestTokenAndAddressTravelInAMessage(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InlineDataSize: 12})
		source, inbox, sink := client.Filled(1, 100), server.Zeros(12), server.Zeros(60)
		message, err := source.Token().AppendBinary(binary.LittleEndian.AppendUint64(nil, source.At(0)))
		must(t, err)
		must(t, server.Receive("in", inbox.All()))
		must(t, client.Send(nil, []nd.SGE{{Buffer: message}}, nd.OpInline))
		server.Expect(received("in", 12))

		var token nd.RemoteToken
		must(t, token.UnmarshalBinary(inbox.Bytes[8:]))
		must(t, server.Read("read", sink.All(), binary.LittleEndian.Uint64(inbox.Bytes)+40, token, 0))
		server.Expect(done(opRead, "read"))
		fixture.SameBytes(t, "the buffer from offset 40", sink.Bytes, source.Bytes[40:])
	})
}

func TestEachRightWorksAlone(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		source, sink := client.Register(fixture.Pattern(1, 16), 0), client.Register(make([]byte, 16), nd.MRRDMAReadSink)
		writable := server.Register(make([]byte, 16), nd.MRAllowRemoteWrite)
		readable := server.Register(writable.Bytes, nd.MRAllowRemoteRead)
		must(t, server.Receive("in", server.Register(writable.Bytes[8:], nd.MRAllowLocalWrite).All()))
		must(t, client.Write("write", source.SGEs(0, 8), writable.At(0), writable.Token(), 0))
		must(t, client.Send("out", source.SGEs(8, 16), 0))
		server.Expect(received("in", 8))
		must(t, client.Read("read", sink.All(), readable.At(0), readable.Token(), 0))
		client.Expect(done(opWrite, "write"), sent("out"), done(opRead, "read"))
		fixture.SameBytes(t, "what came back", sink.Bytes, source.Bytes)
	})
}

// expectViolation has the client access memory that is out of its reach, and
// checks that both sides learn of it and that nothing leaks or changes.
func expectViolation(t *testing.T, client, server *fixture.End, kind nd.RequestType, guarded []byte, address uint64, token nd.RemoteToken, size int) {
	t.Helper()
	before, local := append([]byte(nil), guarded...), client.Zeros(size)
	must(t, server.Receive("in", nil))
	must(t, access(client, kind, nil, local.All(), address, token))
	expectRefusal(t, client, kind, nd.AccessViolation)
	server.Expect(canceled(opReceive, "in"))
	fixture.SameBytes(t, "the guarded memory", guarded, before)
	fixture.Equal(t, "the last byte of the local buffer", local.Bytes[size-1], 0)
}

func TestPeerCannotPassARegionsRightsOrBounds(t *testing.T) {
	eachAccess(t, func(t *testing.T, target fixture.Target, kind nd.RequestType) {
		const size = 64
		otherRight := map[nd.RequestType]nd.MRFlags{opRead: nd.MRAllowRemoteWrite, opWrite: nd.MRAllowRemoteRead | nd.MRAllowLocalWrite}[kind]
		for name, c := range map[string]struct {
			rights       nd.MRFlags
			offset       int
			deregistered bool
		}{
			"the other right":  {rights: otherRight},
			"before the start": {rights: fixture.AllRights, offset: -1},
			"past the end":     {rights: fixture.AllRights, offset: 1},
			"deregistered":     {rights: fixture.AllRights, deregistered: true},
		} {
			t.Run(name, func(t *testing.T) {
				client, server := fixture.Pair(t, target, qp.Config{})
				memory := fixture.Pattern(1, 3*size)
				buffer := server.Register(memory[size:2*size], c.rights)
				token := buffer.Token()
				if c.deregistered {
					must(t, buffer.Region.Deregister())
				}
				expectViolation(t, client, server, kind, memory, buffer.At(c.offset), token, size)
			})
		}
	})
}

func TestBufferIsLeftAloneOnceDeregisterReturns(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const size, count = 256 * kib, 32
		client, server := fixture.Pair(t, target, qp.Config{})
		source, sink := client.Filled(1, size), server.Zeros(size)
		for range count {
			must(t, client.Write(nil, source.All(), sink.At(0), sink.Token(), 0))
		}
		address, token := sink.At(0), sink.Token()
		fixture.Take(t, client.InitiatorCQ, 1)
		must(t, sink.Region.Deregister())
		clear(sink.Bytes)
		must(t, client.Write(nil, source.All(), address, token, 0))
		_ = server.AwaitEnd() // that it ends is the point
		fixture.SameBytes(t, "the buffer", sink.Bytes, make([]byte, size))
	})
}

func TestCanceledRegistrationEitherHappenedOrDidNot(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		region, buffer := fixture.Open(t, target).NewRegion(), make([]byte, kib)
		for range 20 {
			ov := start(t, func(ov *nd.Overlapped) error { return region.RegisterAsync(buffer, 0, ov) })
			must(t, region.CancelOverlappedRequests())
			if err := region.GetOverlappedResult(ov, false); err == nil {
				must(t, region.GetOverlappedResult(start(t, region.DeregisterAsync), true))
			} else {
				want(t, err, nd.Canceled)
			}
			want(t, region.Deregister(), nd.InvalidDeviceState)
		}
	})
}

// overlong returns a slice that reaches a byte past its allocation, which the race detector would refuse.
//
//go:nocheckptr
//go:noinline
func overlong(whole []byte) []byte { return unsafe.Slice(&whole[0], len(whole)+1) }

func TestRegisterRefusesASliceThatReachesPastItsAllocation(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		region, whole := fixture.Open(t, target).NewRegion(), make([]byte, 1024)
		want(t, region.Register(overlong(whole)[1:], nd.MRAllowRemoteWrite), nd.AccessViolation, "1024 bytes", "mr.Alloc")
		must(t, region.Register(whole, nd.MRAllowRemoteWrite))
	})
}
