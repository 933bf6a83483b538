package conformance

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestSilentSuccessHasNoResult(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const silent = nd.OpSilentSuccess
		client, server := fixture.Pair(t, target, qp.Config{})
		local, remote, window := client.Filled(1, 16), server.Zeros(8), client.NewWindow()
		must(t, server.Receive("in", nil))
		must(t, client.Bind("bind", local.Region, window, local.Bytes, silent|nd.OpAllowRead))
		must(t, client.Write("write", local.SGEs(0, 8), remote.At(0), remote.Token(), silent))
		must(t, client.Read("read", local.SGEs(8, 16), remote.At(0), remote.Token(), silent))
		must(t, client.Send("out", nil, silent))
		must(t, client.Invalidate("invalidate", window, silent))
		server.Expect(received("in", 0))
		fixture.Ping(client, server)
		fixture.SameBytes(t, "what was read back", local.Bytes[8:], local.Bytes[:8])
		must(t, client.Flush())
		client.ExpectNothing()
	})
}

func TestSilentFailureHasAResult(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, _ := fixture.Pair(t, target, qp.Config{})
		must(t, client.Send("bad", unregistered(t, client), nd.OpSilentSuccess))
		must(t, client.Send("next", nil, nd.OpSilentSuccess))
		client.Expect(failed(opSend, "bad", nd.AccessViolation), canceled(opSend, "next"))
	})
}

// postWhenRoom repeats a post for as long as the queue is full.
func postWhenRoom(ctx context.Context, post func() error) error {
	for {
		if err := post(); !errors.Is(err, nd.NoMoreEntries) || ctx.Err() != nil {
			return err
		}
		runtime.Gosched()
	}
}

func TestSilentRequestsAloneNeverJamTheQueue(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const count = 100
		for _, depth := range []int{1, 2, 7} {
			client, server := fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: depth})
			source, sink, ctx := client.Filled(depth, count), server.Zeros(count), fixture.Context(t)
			for i := range count {
				must(t, postWhenRoom(ctx, func() error {
					return client.Write(i, source.SGEs(i, i+1), sink.At(i), sink.Token(), nd.OpSilentSuccess)
				}))
			}
			must(t, server.Receive("in", nil))
			must(t, postWhenRoom(ctx, func() error { return client.Send("out", nil, nd.OpSilentSuccess) }))
			server.Expect(received("in", 0))
			fixture.SameBytes(t, "the Writes", sink.Bytes, source.Bytes)
			client.ExpectNothing()
		}
	})
}

func TestTheAdviceForAQueueFullOfSilentRequestsWorks(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.AwaitsVerdict) || !target.Has(fixture.SendWaits) {
			return // nothing could keep the queue full
		}
		const depth = 4
		client, server := fixture.Ends(t, target, qp.Config{InitiatorQueueDepth: depth})
		shared := server.NewSRQ(srq.Config{})
		server = server.NewEndOn(shared, qp.Config{})
		fixture.Join(client, server)
		source, sink := client.Filled(1, 8), server.Zeros(8)
		write := func(flags nd.OpFlags) error { return client.Write(nil, source.All(), sink.At(0), sink.Token(), flags) }
		must(t, client.Send(nil, nil, nd.OpSilentSuccess)) // holds up the Writes until it has a Receive
		for range depth - 1 {
			must(t, write(nd.OpSilentSuccess))
		}
		want(t, write(0), nd.NoMoreEntries, "depth of 4", "no result to Wait for", "post again")
		must(t, shared.Receive(nil, nil))
		must(t, postWhenRoom(fixture.Context(t), func() error { return write(0) }))
		client.Expect(done(opWrite, nil))
	})
}

func TestFenceHoldsARequestUntilEarlierReadsFinish(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const size, tail = mib, mib - 64
		client, server := fixture.Pair(t, target, qp.Config{})
		remote, local, zeros, inbox := server.Filled(1, size), client.Zeros(size), client.Zeros(64), server.Zeros(64)
		original := fixture.Pattern(1, size)

		// Without the fence, this Send would take bytes that have yet to be read,
		must(t, server.Receive("in", inbox.All()))
		must(t, client.Read("read", local.All(), remote.At(0), remote.Token(), 0))
		must(t, client.Send("out", local.SGEs(tail, size), nd.OpReadFence))
		client.Expect(done(opRead, "read"), sent("out"))
		server.Expect(received("in", 64))
		fixture.SameBytes(t, "the fenced Send", inbox.Bytes, original[tail:])

		// and this Write would destroy them.
		clear(local.Bytes)
		must(t, client.Read("read", local.All(), remote.At(0), remote.Token(), 0))
		must(t, client.Write("write", zeros.All(), remote.At(tail), remote.Token(), nd.OpReadFence))
		must(t, client.Read("reread", client.Zeros(1).All(), remote.At(0), remote.Token(), nd.OpReadFence))
		client.Expect(done(opRead, "read"), done(opWrite, "write"), done(opRead, "reread"))
		fixture.SameBytes(t, "the Read before the fenced Write", local.Bytes, original)
	})
}

func TestInlineCopiesAtOnceWithoutTokensOrSGELimit(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		size := fixture.Open(t, target).Info.MaxInlineDataSize
		client, server := fixture.Pair(t, target, qp.Config{MaxInitiatorRequestSge: 1, InlineDataSize: size})
		inbox, sink := server.Zeros(size), server.Zeros(size)
		data := make([]byte, size)
		bytewise := make([]nd.SGE, size)
		for i := range bytewise {
			bytewise[i] = nd.SGE{Buffer: data[i : i+1], MemoryRegionToken: 0xBAD}
		}
		must(t, server.Receive("in", inbox.All()))
		copy(data, fixture.Pattern(1, size))
		must(t, client.Write("write", bytewise, sink.At(0), sink.Token(), nd.OpInline|nd.OpDefer))
		copy(data, fixture.Pattern(2, size))
		must(t, client.Send("out", bytewise, nd.OpInline|nd.OpDefer))
		clear(data)
		client.Expect(done(opWrite, "write"), sent("out"))
		server.Expect(received("in", size))
		fixture.SameBytes(t, "Write", sink.Bytes, fixture.Pattern(1, size))
		fixture.SameBytes(t, "Send", inbox.Bytes, fixture.Pattern(2, size))
	})
}

func TestDeferredChainIsReleased(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const count = 3
		client, server := fixture.Pair(t, target, qp.Config{})
		remote, flag := server.Zeros(1), client.Zeros(1)
		for by, release := range map[string]func(t *testing.T){
			"a post": func(t *testing.T) {
				must(t, client.Write(nil, nil, remote.At(0), remote.Token(), nd.OpSilentSuccess))
			},
			"a refused post":             func(t *testing.T) { want(t, client.Send(nil, nil, nd.OpAllowRead), nd.InvalidParameter4) },
			"a poll for sends":           func(*testing.T) { client.InitiatorCQ.GetResults(nil) },
			"a poll for receives":        func(*testing.T) { client.ReceiveCQ.GetResults(nil) },
			"a Notify":                   func(t *testing.T) { notify(t, client.ReceiveCQ, nd.NotifyAny) },
			"a WaitByte that is instant": func(t *testing.T) { must(t, client.WaitByte(t.Context(), &flag.Bytes[0], 0)) },
		} {
			t.Run(by, func(t *testing.T) {
				for i := range count {
					must(t, server.Receive(i, nil))
					must(t, client.Send(i, nil, nd.OpDefer))
				}
				release(t)
				fixture.Take(t, server.ReceiveCQ, count)
			})
			client.Expect(sent(0), sent(1), sent(2))
		}
	})
}

func TestFlushCancelsADeferredChain(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		must(t, server.Receive("in", nil))
		must(t, client.Send("held", nil, nd.OpDefer))
		must(t, client.Flush())
		client.Expect(canceled(opSend, "held"))
		server.Expect(canceled(opReceive, "in"))
	})
}

// A side whose fence is up must go on answering Reads, or each waits for the other.
func TestFencesOfBothSidesDoNotWaitForEachOther(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const reads = 16
		client, server := fixture.Ends(t, target, qp.Config{})
		limits := cm.Params{InboundReadLimit: reads, OutboundReadLimit: reads}
		fixture.JoinWith(client, server, limits, limits)
		fixture.Ping(client, server)
		near, far := client.Zeros(1+2*mib), server.Zeros(1+2*mib)
		readThenFence := func(end *fixture.End, mine, theirs fixture.Buffer, count, size int) {
			for range count {
				must(t, end.Read(nil, mine.SGEs(1, 1+size), theirs.At(1+mib), theirs.Token(), nd.OpDefer|nd.OpSilentSuccess))
			}
			must(t, end.Write("fenced", nil, theirs.At(0), theirs.Token(), nd.OpReadFence))
		}
		readThenFence(client, near, far, reads, mib)
		readThenFence(server, far, near, 1, 1)
		client.Expect(done(opWrite, "fenced"))
		server.Expect(done(opWrite, "fenced"))
	})
}
