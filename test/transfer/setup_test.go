package transfer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

var must, want = fixture.Must, fixture.Want

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("the error is %v, want %v", err, target)
	}
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// configOf is strict, so that a frame without a Receive would end its connection. A slow
// restart of a puppet is no outage.
func configOf(target fixture.Target) transfer.Config {
	target.Strict = true
	return transfer.Config{Options: target.Options(), OutageLimit: fixture.Patience}
}

func newEngine(t *testing.T, config transfer.Config) *transfer.Engine {
	t.Helper()
	engine, err := transfer.New(config)
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	return engine
}

var lastHost atomic.Uint32

// freeAddress gives each test a loopback address of its own where it can, so that no other
// takes a port while its engine restarts.
func freeAddress(target fixture.Target) string {
	host := target.Address
	if n := lastHost.Add(1); host.Is4() && host.IsLoopback() && runtime.GOOS == "linux" {
		host = netip.AddrFrom4([4]byte{127, 21, byte(n >> 7), byte(n&127 + 1)})
	}
	return netip.AddrPortFrom(host, 0).String()
}

func listen(t *testing.T, engine *transfer.Engine, address string) string {
	t.Helper()
	bound, err := engine.Listen(address)
	must(t, err)
	return bound.String()
}

func dial(t *testing.T, engine *transfer.Engine, address string) *transfer.Peer {
	t.Helper()
	peer, err := engine.Dial(fixture.Context(t), address)
	must(t, err)
	return peer
}

func expose(t *testing.T, engine *transfer.Engine, name string, memory []byte, access transfer.Access) *transfer.Segment {
	t.Helper()
	segment, err := engine.Expose(name, memory, access)
	must(t, err)
	return segment
}

func open(t *testing.T, peer *transfer.Peer, name string) *transfer.Remote {
	t.Helper()
	remote, err := peer.Open(fixture.Context(t), name)
	must(t, err)
	return remote
}

func receive(t *testing.T, engine *transfer.Engine) transfer.Message {
	t.Helper()
	message, err := engine.Receive(fixture.Context(t))
	must(t, err)
	return message
}

func read(t *testing.T, remote *transfer.Remote, offset int64, size int) []byte {
	t.Helper()
	buffer := make([]byte, size)
	must(t, remote.Read(fixture.Context(t), transfer.Block{Offset: offset, Buffer: buffer}))
	return buffer
}

func write(t *testing.T, remote *transfer.Remote, offset int64, data []byte) {
	t.Helper()
	must(t, remote.Write(fixture.Context(t), transfer.Block{Offset: offset, Buffer: data}))
}

// A couple is a client and the server that it has dialled.
type couple struct {
	client, server *transfer.Engine
	address        string
	peer           *transfer.Peer
}

func newCouple(t *testing.T, target fixture.Target) couple {
	t.Helper()
	c := couple{client: newEngine(t, configOf(target)), server: newEngine(t, configOf(target))}
	c.address = listen(t, c.server, freeAddress(target))
	c.peer = dial(t, c.client, c.address)
	return c
}

// share exposes memory at the server, and opens it.
func (c couple) share(t *testing.T, name string, memory []byte) (*transfer.Segment, *transfer.Remote) {
	t.Helper()
	return expose(t, c.server, name, memory, transfer.ReadWrite), open(t, c.peer, name)
}

// serversPeer returns the client as the server sees it.
func (c couple) serversPeer(t *testing.T) *transfer.Peer {
	t.Helper()
	must(t, c.peer.Send(fixture.Context(t), nil))
	return receive(t, c.server).From
}

// awaitRails waits until the peer's rails are in these states. It looks often, so that tests can log the time.
func awaitRails(t *testing.T, peer *transfer.Peer, states ...transfer.RailState) {
	t.Helper()
	hasState := func(rail transfer.RailStats, state transfer.RailState) bool { return rail.State == state }
	for start := time.Now(); !slices.EqualFunc(peer.Stats().Rails, states, hasState); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > fixture.Patience {
			t.Fatalf("the rails are %+v, want %v", peer.Stats(), states)
		}
	}
}

// writeOnEveryRail repeats a Write until each rail has carried some of one.
func writeOnEveryRail(t *testing.T, peer *transfer.Peer, remote *transfer.Remote, data []byte) {
	t.Helper()
	before := peer.Stats().Rails
	fixture.Eventually(t, func() error {
		write(t, remote, 0, data)
		for i, rail := range peer.Stats().Rails[:len(before)] {
			if rail.BytesWritten == before[i].BytesWritten {
				return fmt.Errorf("this rail carries nothing: %+v", rail)
			}
		}
		return nil
	})
}

// scaled is less on a device, which may be emulated, and under the race detector.
func scaled(target fixture.Target, count int) int {
	switch {
	case target.IsDevice():
		return count / 8
	case cpu.Race:
		return count / 4
	}
	return count
}

// eachProvider leaves out the variants that only frame or address their bytes differently.
func eachProvider(t *testing.T, test func(*testing.T, fixture.Target)) { eachOf(t, providers(), test) }

func eachOf(t *testing.T, targets []fixture.Target, test func(*testing.T, fixture.Target)) {
	t.Parallel()
	for _, target := range targets {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			test(t, target)
		})
	}
}

func providers() (targets []fixture.Target) {
	for _, target := range fixture.Targets() {
		if !target.Strict && !target.CRC && target.Address.Is4() {
			targets = append(targets, target)
		}
	}
	return targets
}
