package conformance

import (
	"bytes"
	"crypto/subtle"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const readWrite = nd.OpAllowRead | nd.OpAllowWrite

// private returns a buffer that a peer can reach only through a window.
func private(e *fixture.End, size int) fixture.Buffer {
	return e.Register(fixture.Pattern(size, size), nd.MRAllowLocalWrite)
}

// bind opens a new window on a part of buffer.
func bind(t *testing.T, e *fixture.End, buffer fixture.Buffer, from, to int, rights nd.OpFlags) *mr.MemoryWindow {
	t.Helper()
	window := e.NewWindow()
	must(t, e.Bind("bind", buffer.Region, window, buffer.Bytes[from:to], rights))
	e.Expect(done(opBind, "bind"))
	return window
}

func TestWindowsGrantOverlappingPartsOfAPrivateRegion(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		buffer, source, sink := private(server, 300), client.Filled(1, 100), client.Zeros(100)
		writable, readable := bind(t, server, buffer, 100, 200, nd.OpAllowWrite), bind(t, server, buffer, 150, 250, nd.OpAllowRead)
		must(t, client.Write("write", source.All(), buffer.At(100), writable.GetRemoteToken(), 0))
		must(t, client.Read("read", sink.All(), buffer.At(150), readable.GetRemoteToken(), 0))
		client.Expect(done(opWrite, "write"), done(opRead, "read"))
		fixture.Ping(client, server)
		expected := fixture.Pattern(300, 300)
		copy(expected[100:], source.Bytes)
		fixture.SameBytes(t, "the region", buffer.Bytes, expected)
		fixture.SameBytes(t, "the Read", sink.Bytes, expected[150:250])
	})
}

func TestWindowsTokenCanBeSentRightBehindItsBind(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InlineDataSize: 4})
		buffer, window, inbox, sink := private(client, 64), client.NewWindow(), server.Zeros(4), server.Zeros(8)
		fixture.Equal(t, "the token of a new window", window.GetRemoteToken(), 0)
		var previous nd.RemoteToken
		for offset := 0; offset < 64; offset += 8 {
			must(t, server.Receive("in", inbox.All()))
			must(t, client.Bind(nil, buffer.Region, window, buffer.Bytes[offset:offset+8], nd.OpAllowRead|nd.OpSilentSuccess))
			message, err := window.GetRemoteToken().MarshalBinary()
			must(t, err)
			must(t, client.Send("out", []nd.SGE{{Buffer: message}}, nd.OpInline))
			server.Expect(received("in", 4))

			var token nd.RemoteToken
			must(t, token.UnmarshalBinary(inbox.Bytes))
			if token == previous {
				t.Fatalf("two Binds in a row gave the token %#x", token)
			}
			previous = token
			must(t, server.Read("read", sink.All(), buffer.At(offset), token, 0))
			server.Expect(done(opRead, "read"))
			fixture.SameBytes(t, "the window", sink.Bytes, buffer.Bytes[offset:offset+8])
			client.Expect(sent("out"))
			must(t, client.Invalidate(nil, window, nd.OpSilentSuccess)) // the next Bind does not wait for it
		}
	})
}

// Microsoft: NdInvalidRead and NdInvalidWrite.
func TestWindowThatWasTakenBackRefusesAccess(t *testing.T) {
	eachAccess(t, func(t *testing.T, target fixture.Target, kind nd.RequestType) {
		for _, way := range []string{"invalidated", "bound anew", "closed", "region closed"} {
			t.Run(way, func(t *testing.T) {
				client, server := fixture.Pair(t, target, qp.Config{})
				buffer := private(server, 64)
				window := bind(t, server, buffer, 0, 64, readWrite)
				token := window.GetRemoteToken()
				switch way {
				case "closed":
					must(t, window.Close())
				case "region closed":
					must(t, buffer.Region.Close())
				default:
					must(t, server.Invalidate("invalidate", window, 0))
					server.Expect(done(opInvalidate, "invalidate"))
				}
				if way == "bound anew" {
					must(t, server.Bind("bind", buffer.Region, window, buffer.Bytes, readWrite))
					server.Expect(done(opBind, "bind"))
				}
				expectViolation(t, client, server, kind, buffer.Bytes, buffer.At(0), token, 64)
			})
		}
	})
}

// Microsoft: NdOverRead and NdOverWrite.
func TestAccessPastTheEndOfAWindowIsRefused(t *testing.T) {
	eachAccess(t, func(t *testing.T, target fixture.Target, kind nd.RequestType) {
		const size, excess = 4 * mib, 41
		client, server := fixture.Pair(t, target, qp.Config{})
		buffer := private(server, size+excess)
		window := bind(t, server, buffer, 0, size, readWrite)
		expectViolation(t, client, server, kind, buffer.Bytes[size:], buffer.At(0), window.GetRemoteToken(), size+excess)
	})
}

// Microsoft: NdWriteViolation.
func TestWindowGrantsOnlyItsOwnRights(t *testing.T) {
	eachAccess(t, func(t *testing.T, target fixture.Target, kind nd.RequestType) {
		client, server := fixture.Pair(t, target, qp.Config{})
		buffer := server.Filled(1, 64) // the region itself allows both
		otherRight := map[nd.RequestType]nd.OpFlags{opRead: nd.OpAllowWrite, opWrite: nd.OpAllowRead}[kind]
		window := bind(t, server, buffer, 0, 64, otherRight)
		expectViolation(t, client, server, kind, buffer.Bytes, buffer.At(0), window.GetRemoteToken(), 64)
	})
}

func TestWindowServesOnlyItsQueuePairWhereTheAdapterSaysSo(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		stranger, itsServer := client.NewEnd(qp.Config{}), server.NewEnd(qp.Config{})
		fixture.Join(stranger, itsServer)
		buffer := private(server, 64)
		token := bind(t, server, buffer, 0, 64, readWrite).GetRemoteToken()
		tied := target.Has(fixture.WindowTiedToPair)
		fixture.Equal(t, "AdapterWindowsUnconfined", server.Info.AdapterFlags&nd.AdapterWindowsUnconfined != 0, !tied)
		allowed := stranger
		if tied {
			expectViolation(t, stranger, itsServer, opRead, buffer.Bytes, buffer.At(0), token, 64)
			allowed = client
		}
		must(t, allowed.Read("read", client.Zeros(64).All(), buffer.At(0), token, 0))
		allowed.Expect(done(opRead, "read"))
	})
}

// Microsoft: NdMRDeregister.
func TestDeregisterIsBusyWhileAWindowIsBound(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, _ := fixture.Pair(t, target, qp.Config{})
		for _, unbind := range []func(*mr.MemoryWindow){
			func(window *mr.MemoryWindow) {
				must(t, client.Invalidate("invalidate", window, 0))
				client.Expect(done(opInvalidate, "invalidate"))
			},
			func(window *mr.MemoryWindow) { must(t, window.Close()) },
			func(*mr.MemoryWindow) { must(t, client.Close()) },
		} {
			buffer := private(client, 64)
			window := bind(t, client, buffer, 0, 64, 0)
			want(t, buffer.Region.Deregister(), nd.DeviceBusy, "windows are still bound", "Invalidate")
			want(t, buffer.Region.DeregisterAsync(new(nd.Overlapped)), nd.DeviceBusy)
			unbind(window)
			must(t, buffer.Region.Deregister())
		}
	})
}

func TestBindRefusesWhatTheRegionCannotGive(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		memory, window := make([]byte, 64), client.NewWindow()
		region := client.Register(memory[:32], 0).Region
		want(t, client.Bind(nil, region, window, memory[:32], nd.OpAllowWrite), nd.AccessViolation, "OpAllowWrite", "MRAllowLocalWrite")
		want(t, client.Bind(nil, region, window, memory[:33], nd.OpAllowRead), nd.AccessViolation, "33 bytes", "32 bytes")
		want(t, client.Bind(nil, region, window, memory[:0], nd.OpAllowRead), nd.InvalidBufferSize, "empty")
		want(t, client.Bind(nil, client.NewRegion(), window, memory, nd.OpAllowRead), nd.AccessViolation, "Register first")
		must(t, client.Bind("bind", region, window, memory[:32], nd.OpAllowRead))
		client.Expect(done(opBind, "bind"))
		must(t, window.Close())
		want(t, client.Invalidate(nil, window, 0), nd.InvalidHandle, "window is closed")
		fixture.Ping(client, server)
	})
}

func TestMalformedWindowRequestFailsInItsTurn(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		for _, flaw := range []string{"is not bound", "is bound already", "another queue pair"} {
			t.Run(flaw, func(t *testing.T) {
				client, server := fixture.Pair(t, target, qp.Config{})
				buffer, remote, window := private(client, 64), server.Zeros(64*kib), client.NewWindow()
				kind, post := opInvalidate, func() error { return client.Invalidate("bad", window, nd.OpSilentSuccess) }
				switch flaw {
				case "is bound already":
					window = bind(t, client, buffer, 0, 64, readWrite)
					kind, post = opBind, func() error { return client.Bind("bad", buffer.Region, window, buffer.Bytes, 0) }
				case "another queue pair":
					other := client.NewEnd(qp.Config{})
					fixture.Join(other, server.NewEnd(qp.Config{}))
					window = bind(t, other, buffer, 0, 64, readWrite)
				}
				must(t, server.Receive("in", nil))
				must(t, client.Read("before", client.Zeros(64*kib).All(), remote.At(0), remote.Token(), 0))
				must(t, post())
				must(t, client.Send("after", nil, 0))
				client.Expect(done(opRead, "before"), failed(kind, "bad", nd.InvalidDeviceRequest), canceled(opSend, "after"))
				want(t, client.Err(), nd.InvalidDeviceRequest, kind.String(), flaw)
				server.Expect(canceled(opReceive, "in"))
			})
		}
	})
}

// Microsoft: ndmw, which mirrors the whole half.
func TestPeerRewritesALargeWindow(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		half, mirrored := rounds(target, 32, 2)*mib, rounds(target, 16, 1)*kib
		if cpu.Race { // whose shadow of the memory would take gigabytes
			half = mib
		}
		client, server := fixture.Pair(t, target, qp.Config{})
		buffer, work, ctx := private(client, 2*half), server.Zeros(half), fixture.Context(t)
		token := bind(t, client, buffer, 0, 2*half, readWrite).GetRemoteToken()
		expected := fixture.Pattern(2*half, 2*half)

		must(t, server.Read("top", work.All(), buffer.At(half), token, 0))
		server.Expect(done(opRead, "top"))
		fixture.SameBytes(t, "the top half", work.Bytes, expected[half:])
		complement(work.Bytes)
		copy(expected, work.Bytes)
		must(t, server.Write("bottom", work.All(), buffer.At(0), token, 0))
		server.Expect(done(opWrite, "bottom"))
		for from := 0; from < mirrored; from += 4 {
			to := 2*half - 4 - from
			copy(expected[to:to+4], work.Bytes[from:])
			must(t, postWhenRoom(ctx, func() error {
				return server.Write(nil, work.SGEs(from, from+4), buffer.At(to), token, nd.OpSilentSuccess)
			}))
		}
		must(t, client.Receive("in", nil))
		must(t, postWhenRoom(ctx, func() error { return server.Send(nil, nil, 0) }))
		client.Expect(received("in", 0))
		fixture.SameBytes(t, "the window", buffer.Bytes, expected)
	})
}

// complement inverts data, whose length is a multiple of 4 KiB.
func complement(data []byte) {
	ones := bytes.Repeat([]byte{0xFF}, 4*kib)
	for chunk := range slices.Chunk(data, len(ones)) {
		subtle.XORBytes(chunk, chunk, ones)
	}
}
