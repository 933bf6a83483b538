package conformance

import (
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const word = 8

// eachExtended is each for the targets that have atomics and immediate data.
// TestAdapterFlagsSayWhatIsThere covers the others.
func eachExtended(t *testing.T, test func(*testing.T, fixture.Target)) {
	each(t, func(t *testing.T, target fixture.Target) {
		if target.Has(fixture.Extended) {
			test(t, target)
		}
	})
}

// A memoryKind registers zeros for a peer's atomics.
type memoryKind func(n *fixture.Node, size int, flags nd.MRFlags) fixture.Buffer

// eachMemory runs test with Go's memory, and with memory that shm lends.
func eachMemory(t *testing.T, test func(*testing.T, fixture.Target, memoryKind)) {
	heap := func(n *fixture.Node, size int, flags nd.MRFlags) fixture.Buffer {
		return n.Register(make([]byte, size), flags)
	}
	eachExtended(t, func(t *testing.T, target fixture.Target) {
		t.Run("heap", func(t *testing.T) { test(t, target, heap) })
		if !target.IsDevice() {
			t.Run("Alloc", func(t *testing.T) { test(t, target, (*fixture.Node).Lendable) })
		}
	})
}

// increment posts an atomic of either kind that turns a 0 into 1.
func increment(e *fixture.End, kind nd.RequestType, sge []nd.SGE, address uint64, token nd.RemoteToken, flags nd.OpFlags) error {
	if kind == opAdd {
		return e.FetchAndAdd("atomic", sge, address, token, 1, flags)
	}
	return e.CompareAndSwap("atomic", sge, address, token, 0, 1, flags)
}

func eachAtomic(t *testing.T, test func(*testing.T, nd.RequestType)) {
	for _, kind := range []nd.RequestType{opAdd, opSwap} {
		t.Run(kind.String(), func(t *testing.T) { test(t, kind) })
	}
}

func TestAdapterFlagsSayWhatIsThere(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		const both = nd.AdapterAtomics | nd.AdapterWriteWithImmediate
		if !target.IsDevice() { // a card may offer more
			fixture.Equal(t, "AdapterGlobalAtomics", client.Info.AdapterFlags&nd.AdapterGlobalAtomics != 0, target.Has(fixture.GlobalAtomics))
		}
		if target.Has(fixture.Extended) {
			fixture.Equal(t, "the flags", client.Info.AdapterFlags&both, both)
			return
		}
		fixture.Equal(t, "the flags", client.Info.AdapterFlags&(both|nd.AdapterGlobalAtomics), 0)
		local, remote := client.Zeros(word), server.Zeros(word)
		want(t, client.FetchAndAdd(nil, local.All(), remote.At(0), remote.Token(), 1, 0), nd.NotSupported, "FetchAndAdd", "AdapterAtomics")
		want(t, client.CompareAndSwap(nil, local.All(), remote.At(0), remote.Token(), 0, 1, 0), nd.NotSupported, "CompareAndSwap")
		want(t, client.WriteWithImmediate(nil, local.All(), remote.At(0), remote.Token(), 1, 0), nd.NotSupported, "AdapterWriteWithImmediate")
		want(t, server.NewRegion().Register(remote.Bytes, nd.MRAllowRemoteAtomic), nd.NotSupported, "MRAllowRemoteAtomic")
		fixture.Ping(client, server)
	})
}

func TestAtomicsReturnTheOldValueAndChangeOneWord(t *testing.T) {
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		client, server := fixture.Pair(t, target, qp.Config{})
		remote, local := zeros(server.Node, 3*word, nd.MRAllowRemoteAtomic), client.Zeros(2*word)
		const first, at = 0x0102030405060708, 3 // the old value needs no alignment
		atomic.StoreUint64(remote.Word(word), first)
		check := func(kind nd.RequestType, err error, old, now uint64) {
			t.Helper()
			must(t, err)
			client.Expect(done(kind, nil))
			fixture.Equal(t, "the old value", local.Old(at), old)
			fixture.Equal(t, "the words", []uint64{remote.Load(0), remote.Load(word), remote.Load(2 * word)}, []uint64{0, now, 0})
			fixture.SameBytes(t, "the bytes beside the old value", slices.Concat(local.Bytes[:at], local.Bytes[at+word:]), make([]byte, word))
		}
		sge, address, token := local.SGEs(at, at+word), remote.At(word), remote.Token()
		for range 20 { // long enough for a loan to arrive
			check(opAdd, client.FetchAndAdd(nil, sge, address, token, 0xf8, 0), first, first+0xf8)
			check(opAdd, client.FetchAndAdd(nil, sge, address, token, 0, 0), first+0xf8, first+0xf8)
			check(opSwap, client.CompareAndSwap(nil, sge, address, token, first+0xf8+1<<63, 5, 0), first+0xf8, first+0xf8)
			check(opSwap, client.CompareAndSwap(nil, sge, address, token, first+0xf8, math.MaxUint64, 0), first+0xf8, math.MaxUint64)
			check(opAdd, client.FetchAndAdd(nil, sge, address, token, first+1, 0), math.MaxUint64, first)
		}
		server.ExpectNothing()
	})
}

// The queue is far deeper than the read limit, and on shm the loan arrives while it is full.
func TestAtomicsKeepTheirOrderBeyondTheReadLimit(t *testing.T) {
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		const depth = 60
		client, server := fixture.Ends(t, target, qp.Config{InitiatorQueueDepth: depth})
		limits := cm.Params{InboundReadLimit: 2, OutboundReadLimit: 2}
		fixture.JoinWith(client, server, limits, limits)
		remote, local := zeros(server.Node, word, fixture.AtomicRights), client.Zeros(depth*word)
		for round := range uint64(rounds(target, 20, 2)) {
			first := round * depth * 2 / 3
			for i := 0; i < depth; i += 3 {
				now := first + uint64(i*2/3)
				must(t, client.FetchAndAdd(i, local.SGEs(i*word, (i+1)*word), remote.At(0), remote.Token(), 1, 0))
				must(t, client.Read(i+1, local.SGEs((i+1)*word, (i+2)*word), remote.At(0), remote.Token(), 0))
				must(t, client.CompareAndSwap(i+2, local.SGEs((i+2)*word, (i+3)*word), remote.At(0), remote.Token(), now+1, now+2, nd.OpReadFence))
			}
			for i := 0; i < depth; i += 3 {
				now := first + uint64(i*2/3)
				client.Expect(done(opAdd, i), done(opRead, i+1), done(opSwap, i+2))
				got := []uint64{local.Old(i * word), local.Old((i + 1) * word), local.Old((i + 2) * word)}
				fixture.Equal(t, "what the three found", got, []uint64{now, now + 1, now + 1})
			}
		}
	})
}

func TestAtomicFollowsAWriteAndAFenceAwaitsIt(t *testing.T) {
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		client, server := fixture.Pair(t, target, qp.Config{})
		const size = 200 * kib
		remote, old, inbox := zeros(server.Node, size, fixture.AtomicRights), client.Zeros(word), server.Zeros(word)
		for seed := range rounds(target, 10, 2) {
			source := client.Filled(seed, size)
			must(t, server.Receive(nil, inbox.All()))
			must(t, client.Write(nil, source.All(), remote.At(0), remote.Token(), nd.OpSilentSuccess))
			must(t, client.FetchAndAdd(nil, old.All(), remote.At(size-word), remote.Token(), 1, nd.OpSilentSuccess))
			must(t, client.Send(nil, old.All(), nd.OpReadFence))
			client.Expect(sent(nil))
			server.Expect(received(nil, word))
			fixture.Equal(t, "the old value that was sent on", inbox.Old(0), source.Old(size-word))
			fixture.Equal(t, "the word", remote.Load(size-word), source.Old(size-word)+1)
		}
	})
}

func TestAtomicsAreAtomicWithTheOwners(t *testing.T) {
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		if !target.Has(fixture.GlobalAtomics) {
			return
		}
		client, server := fixture.Pair(t, target, qp.Config{})
		remote, old := zeros(server.Node, word, nd.MRAllowRemoteAtomic), client.Zeros(word)
		const count, ownerStep = 300, 1 << 16
		var stop atomic.Bool
		var added uint64
		owner := fixture.Go(t, func() error {
			for ; !stop.Load() && added < 1<<22; added++ {
				atomic.AddUint64(remote.Word(0), ownerStep)
			}
			return nil
		})
		for i := range uint64(count) {
			must(t, client.FetchAndAdd(nil, old.All(), remote.At(0), remote.Token(), 1, 0))
			client.Expect(done(opAdd, nil))
			fixture.Equal(t, "the client's part of the old value", old.Old(0)%ownerStep, i)
		}
		stop.Store(true)
		must(t, owner())
		fixture.Equal(t, "the sum", remote.Load(0), count+added*ownerStep)
	})
}

func TestBadAtomicIsRefusedAtThePost(t *testing.T) {
	eachExtended(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: 1, InlineDataSize: 16})
		remote, local := server.Register(make([]byte, 2*word), fixture.AtomicRights), client.Zeros(2*word)
		unconnected, noReads, itsServer := client.NewEnd(qp.Config{}), client.NewEnd(qp.Config{}), server.NewEnd(qp.Config{})
		fixture.JoinWith(noReads, itsServer, cm.Params{}, cm.Params{})
		for kind, flagStatus := range map[nd.RequestType]nd.Status{opAdd: nd.InvalidParameter7, opSwap: nd.InvalidParameter8} {
			good, address, token := local.SGEs(0, word), remote.At(0), remote.Token()
			for offset := 1; offset < word; offset++ {
				want(t, increment(client, kind, good, remote.At(offset), token, 0), nd.InvalidParameter4, kind.String(), "aligned")
			}
			for _, sge := range [][]nd.SGE{nil, local.SGEs(0, 0), local.SGEs(0, 4), local.SGEs(0, 9), local.SGEs(0, 4, 8), local.SGEs(0, 8, 16)} {
				want(t, increment(client, kind, sge, address, token, 0), nd.InvalidBufferSize, kind.String(), "one SGE of 8 bytes")
			}
			for _, flag := range []nd.OpFlags{nd.OpInline, nd.OpSendAndSolicitEvent, nd.OpAllowRead, 1 << 31} {
				want(t, increment(client, kind, good, address, token, flag), flagStatus, flag.String())
			}
			want(t, increment(unconnected, kind, good, address, token, 0), nd.ConnectionInvalid)
			want(t, increment(noReads, kind, good, address, token, 0), nd.InvalidDeviceRequest, "OutboundReadLimit")

			atomic.StoreUint64(remote.Word(0), 0)
			must(t, increment(client, kind, good, address, token, 0))
			want(t, increment(client, kind, good, address, token, 0), nd.NoMoreEntries, kind.String())
			client.Expect(done(kind, "atomic"))
			fixture.Equal(t, "the words", []uint64{remote.Load(0), remote.Load(word)}, []uint64{1, 0})
		}
	})
}

func TestAtomicNeedsItsOwnRightAndStaysInBounds(t *testing.T) {
	const size = 2*word + 4
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		for name, c := range map[string]struct {
			rights nd.MRFlags
			offset int
			token  func(client, server *fixture.End, remote fixture.Buffer) nd.RemoteToken
		}{
			"all other rights": {rights: fixture.AllRights},
			"before the start": {rights: fixture.AtomicRights, offset: -word},
			"across the end":   {rights: fixture.AtomicRights, offset: 2 * word},
			"deregistered": {rights: fixture.AtomicRights, token: func(_, _ *fixture.End, remote fixture.Buffer) nd.RemoteToken {
				token := remote.Token()
				must(t, remote.Region.Deregister())
				return token
			}},
			"through a window": {rights: fixture.AtomicRights, token: func(_, server *fixture.End, remote fixture.Buffer) nd.RemoteToken {
				window := server.NewWindow()
				must(t, server.Bind(nil, remote.Region, window, remote.Bytes, readWrite))
				server.Expect(done(opBind, nil))
				return window.GetRemoteToken()
			}},
		} {
			t.Run(name, func(t *testing.T) {
				eachAtomic(t, func(t *testing.T, kind nd.RequestType) {
					client, server := fixture.Pair(t, target, qp.Config{})
					remote, local := zeros(server.Node, size, c.rights), client.Filled(1, word)
					for range 3 { // so that shm lends
						must(t, client.Read(nil, client.Zeros(1).All(), remote.At(0), remote.Token(), 0))
						client.Expect(done(opRead, nil))
					}
					token := remote.Token()
					if c.token != nil {
						token = c.token(client, server, remote)
					}
					must(t, increment(client, kind, local.All(), remote.At(c.offset), token, 0))
					expectRefusal(t, client, kind, nd.AccessViolation)
					fixture.WantOneOf(t, server.AwaitEnd(), nd.AccessViolation, nd.ConnectionAborted, nd.ConnectionDisconnected)
					fixture.SameBytes(t, "the peer's memory", remote.Bytes, make([]byte, size))
					fixture.SameBytes(t, "the room for the old value", local.Bytes, fixture.Pattern(1, word))
				})
			})
		}
	})
}

func TestAtomicRightAllowsNoReadOrWrite(t *testing.T) {
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		for _, kind := range []nd.RequestType{opRead, opWrite} {
			client, server := fixture.Pair(t, target, qp.Config{})
			remote, local := zeros(server.Node, word, nd.MRAllowRemoteAtomic), client.Zeros(word)
			for range 3 {
				must(t, client.FetchAndAdd(nil, local.All(), remote.At(0), remote.Token(), 1, 0))
				client.Expect(done(opAdd, nil))
			}
			must(t, access(client, kind, nil, local.All(), remote.At(0), remote.Token()))
			expectRefusal(t, client, kind, nd.AccessViolation)
			fixture.Equal(t, "the word, and the last old value", []uint64{remote.Load(0), local.Old(0)}, []uint64{3, 2})
		}
	})
}

func TestAtomicNeedsAWritableSink(t *testing.T) {
	eachExtended(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		remote, local := server.Register(fixture.Pattern(1, word), fixture.AtomicRights), client.Register(make([]byte, word), 0)
		must(t, increment(client, opAdd, local.All(), remote.At(0), remote.Token(), nd.OpSilentSuccess))
		client.Expect(failed(opAdd, "atomic", nd.AccessViolation))
		want(t, client.AwaitEnd(), nd.AccessViolation, "FetchAndAdd", "MRAllowLocalWrite")
		fixture.Equal(t, "the read-only memory", local.Old(0), 0)
	})
}
