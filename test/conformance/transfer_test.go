package conformance

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// sizes lie on both sides of the usual packet and segment sizes.
var sizes = []int{1, 2, 3, 63, 64, 65, kib - 1, kib, kib + 1, 4 * kib, 64*kib - 1, 64 * kib, 64*kib + 1, mib + 41}

func TestEveryByteArrivesAndNoOtherChanges(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		const margin = 3 // which also misaligns the data
		room := slices.Max(sizes) + 2*margin
		near, far := client.Zeros(room), server.Zeros(room)
		for _, size := range sizes {
			data := fixture.Pattern(size, size)
			expected := slices.Concat(make([]byte, margin), data, make([]byte, room-margin-size))
			move := func(name string, from, to fixture.Buffer, post func(local []nd.SGE)) {
				copy(from.Bytes, expected)
				clear(to.Bytes)
				post(near.SGEs(margin, margin+size))
				fixture.Ping(client, server)
				fixture.SameBytes(t, fmt.Sprint(name, " of ", size), to.Bytes, expected)
			}
			move("Send", near, far, func(local []nd.SGE) {
				must(t, server.Receive(size, far.SGEs(margin, room)))
				must(t, client.Send(size, local, 0))
				client.Expect(sent(size))
				server.Expect(received(size, size))
			})
			move("Write", near, far, func(local []nd.SGE) {
				must(t, client.Write(size, local, far.At(margin), far.Token(), 0))
				client.Expect(done(opWrite, size))
			})
			move("Read", far, near, func(local []nd.SGE) {
				must(t, client.Read(size, local, far.At(margin), far.Token(), 0))
				client.Expect(done(opRead, size))
			})
		}
	})
}

func TestMemoryFromAllocCarriesEveryKindOfRequest(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const size = 256 * kib
		client, server := fixture.Pair(t, target, qp.Config{})
		var buffers []fixture.Buffer
		for _, e := range []*fixture.End{client, server, client, server} {
			data, err := mr.Alloc(size)
			must(t, err)
			buffers = append(buffers, e.Register(data, fixture.AllRights))
		}
		copy(buffers[0].Bytes, fixture.Pattern(1, size))
		must(t, server.Receive("in", buffers[3].All()))
		must(t, client.Write("write", buffers[0].All(), buffers[1].At(0), buffers[1].Token(), 0))
		must(t, client.Read("read", buffers[2].All(), buffers[1].At(0), buffers[1].Token(), 0))
		must(t, client.Send("out", buffers[2].All(), nd.OpReadFence))
		client.Expect(done(opWrite, "write"), done(opRead, "read"), sent("out"))
		server.Expect(received("in", size))
		for _, buffer := range buffers {
			fixture.SameBytes(t, "a copy", buffer.Bytes, fixture.Pattern(1, size))
			want(t, mr.Free(buffer.Bytes), nd.DeviceBusy, "Deregister first")
			must(t, buffer.Region.Deregister())
			must(t, mr.Free(buffer.Bytes))
		}
	})
}

func TestAReadOfAllocMemoryDoesNotOvertakeASendIntoIt(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const size = 4 * kib
		client, server := fixture.Pair(t, target, qp.Config{})
		data, err := mr.Alloc(size)
		must(t, err)
		inbox, source, sink := server.Register(data, fixture.AllRights), client.Zeros(size), client.Zeros(size)
		// A provider may copy directly only after the first accesses.
		for round := range rounds(target, 200, 5) {
			for i := range source.Bytes {
				source.Bytes[i] = byte(round + i)
			}
			must(t, server.Receive("in", inbox.All()))
			must(t, client.Send("out", source.All(), nd.OpDefer))
			must(t, client.Read("read", sink.All(), inbox.At(0), inbox.Token(), 0))
			client.Expect(sent("out"), done(opRead, "read"))
			server.Expect(received("in", size))
			fixture.SameBytes(t, "what the Read saw", sink.Bytes, source.Bytes)
		}
		must(t, inbox.Region.Deregister())
		must(t, mr.Free(data))
	})
}

// backwards cuts a buffer into count SGEs of uneven size, last piece first.
func backwards(buffer fixture.Buffer, count int) []nd.SGE {
	offsets := make([]int, count+1)
	for i := range offsets {
		offsets[i] = len(buffer.Bytes) * i * i / (count * count)
	}
	sges := buffer.SGEs(offsets...)
	slices.Reverse(sges)
	return sges
}

func gather(sges []nd.SGE) (data []byte) {
	for _, sge := range sges {
		data = append(data, sge.Buffer...)
	}
	return data
}

func TestRequestsGatherAndScatterAtTheSGELimits(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const size = 100 * kib
		info := fixture.Open(t, target).Info
		client, server := fixture.Pair(t, target,
			qp.Config{MaxReceiveRequestSge: info.MaxReceiveSge, MaxInitiatorRequestSge: info.MaxInitiatorSge})
		source, remote := backwards(client.Filled(1, size), info.MaxInitiatorSge), server.Zeros(size)
		inbox, sink := backwards(server.Zeros(size), info.MaxReceiveSge), backwards(client.Zeros(size), info.MaxReadSge)
		must(t, server.Receive("in", inbox))
		must(t, client.Write("write", source, remote.At(0), remote.Token(), 0))
		must(t, client.Read("read", sink, remote.At(0), remote.Token(), 0))
		must(t, client.Send("out", source, 0))
		client.Expect(done(opWrite, "write"), done(opRead, "read"), sent("out"))
		server.Expect(received("in", size))
		fixture.SameBytes(t, "Write", remote.Bytes, gather(source))
		fixture.SameBytes(t, "Read", gather(sink), gather(source))
		fixture.SameBytes(t, "Send", gather(inbox), gather(source))
	})
}

func TestEmptyRequestsComplete(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		remote := server.Filled(1, 8)
		for _, empty := range [][]nd.SGE{nil, {{}}, client.Zeros(8).SGEs(4, 4)} {
			must(t, server.Receive("roomy", remote.All()))
			must(t, server.Receive("empty", nil))
			must(t, client.Write("write", empty, remote.At(0), remote.Token(), 0))
			must(t, client.Read("read", empty, remote.At(0), remote.Token(), 0))
			must(t, client.Send("plain", empty, 0))
			must(t, client.Send("inline", empty, nd.OpInline))
			client.Expect(done(opWrite, "write"), done(opRead, "read"), sent("plain"), sent("inline"))
			server.Expect(received("roomy", 0), received("empty", 0))
		}
		fixture.SameBytes(t, "the peer's buffer", remote.Bytes, fixture.Pattern(1, 8))
	})
}

func TestReceivesMayPrecedeTheConnectionAndSGEsAreNotRetained(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		source, inbox := client.Filled(1, 64), server.Zeros(64)
		sges := inbox.SGEs(0, 10, 64)
		must(t, server.Receive("early", sges))
		clear(sges)
		fixture.Join(client, server)
		sges = source.SGEs(0, 50, 64)
		must(t, client.Send("out", sges, nd.OpDefer))
		clear(sges)
		client.Expect(sent("out"))
		server.Expect(received("early", 64))
		fixture.SameBytes(t, "the message", inbox.Bytes, source.Bytes)
	})
}

func TestReadsBeyondTheLimitWaitTheirTurn(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const count, size = 48, 8 * kib
		client, server := fixture.Ends(t, target, qp.Config{})
		fixture.JoinWith(client, server, cm.Params{OutboundReadLimit: 8}, cm.Params{InboundReadLimit: 1})
		source, sink := server.Filled(1, count*size), client.Zeros(count*size)
		for i := range count {
			must(t, client.Read(i, sink.SGEs(i*size, (i+1)*size), source.At(i*size), source.Token(), 0))
		}
		for i := range count {
			client.Expect(done(opRead, i))
		}
		fixture.SameBytes(t, "the data", sink.Bytes, source.Bytes)
	})
}

// Neither side may need the other to take results before its own data can move.
func TestBothSidesTransferAtOnce(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		size := rounds(target, 8, 1) * mib
		client, server := fixture.Pair(t, target, qp.Config{})
		ends := []*fixture.End{client, server}
		sources := []fixture.Buffer{client.Filled(0, size), server.Filled(1, size)}
		written := []fixture.Buffer{client.Zeros(size), server.Zeros(size)}
		read := []fixture.Buffer{client.Zeros(size), server.Zeros(size)}
		for i, e := range ends {
			must(t, e.Write("write", sources[i].All(), written[1-i].At(0), written[1-i].Token(), 0))
			must(t, e.Read("read", read[i].All(), sources[1-i].At(0), sources[1-i].Token(), 0))
		}
		for _, e := range ends {
			e.Expect(done(opWrite, "write"), done(opRead, "read"))
		}
		for i := range ends {
			fixture.Ping(ends[1-i], ends[i])
			fixture.SameBytes(t, "Write", written[i].Bytes, sources[1-i].Bytes)
			fixture.SameBytes(t, "Read", read[i].Bytes, sources[1-i].Bytes)
		}
	})
}

func TestWaitByteSeesAWholeWrite(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const size = 200 * kib
		client, server := fixture.Pair(t, target, qp.Config{})
		source, sink := client.Zeros(size), server.Zeros(size)
		for round := 1; round <= rounds(target, 20, 4); round++ {
			copy(source.Bytes, fixture.Pattern(round, size))
			source.Bytes[size-1] = byte(round)
			must(t, client.Write(round, source.All(), sink.At(0), sink.Token(), 0))
			must(t, server.WaitByte(fixture.Context(t), &sink.Bytes[size-1], byte(round)))
			if server.Info.AdapterFlags&nd.AdapterInOrderDMA != 0 {
				fixture.SameBytes(t, "the Write", sink.Bytes, source.Bytes)
			}
			client.Expect(done(opWrite, round))
			fixture.Ping(server, client)
		}
	})
}

func TestWaitByteEndsWithItsContextOrTheConnection(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		flag, ctx := &server.Zeros(1).Bytes[0], fixture.Context(t)
		want(t, server.WaitByte(ctx, nil, 1), nd.InvalidParameter, "nil")
		expiring, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
		defer cancel()
		want(t, server.WaitByte(expiring, flag, 1), nd.IOTimeout)

		wait := fixture.Go(t, func() error { return server.WaitByte(ctx, flag, 1) })
		must(t, client.Connector.Disconnect(ctx))
		want(t, wait(), nd.ConnectionDisconnected)
	})
}
