package transfer

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

// hammer repeats a Write from several goroutines until it fails. It returns once one has succeeded,
// with a function that awaits the failures.
func hammer(t *testing.T, remote *transfer.Remote, size int) (failures func() []error) {
	var running sync.WaitGroup
	errs, started := make([]error, 3), make(chan struct{})
	once := sync.OnceFunc(func() { close(started) })
	for g := range errs {
		running.Go(func() {
			for data := fixture.Pattern(g, size>>(4*g)); errs[g] == nil; once() {
				errs[g] = remote.Write(fixture.Context(t), transfer.Block{Buffer: data})
			}
		})
	}
	<-started
	return func() []error {
		running.Wait()
		return errs
	}
}

func TestClosedSegmentIsLeftAlone(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		size := scaled(target, 2*mib)
		memory, other := alloc(t, size), alloc(t, size)
		c := newCouple(t, target)
		otherSegment, otherRemote := c.share(t, "other", other)
		otherFailures := hammer(t, otherRemote, size)
		var old []*transfer.Remote
		for range 3 {
			segment, remote := c.share(t, "pool", memory)
			for _, stale := range old {
				wantIs(t, stale.Write(fixture.Context(t), transfer.Block{Buffer: []byte{1}}), transfer.ErrStale)
				wantIs(t, stale.Read(fixture.Context(t)), transfer.ErrStale)
			}
			fixture.SameBytes(t, "the memory that is exposed again", memory, make([]byte, size))
			failures := hammer(t, remote, size)
			must(t, segment.Close())
			clear(memory)
			for _, err := range failures() {
				wantIs(t, err, transfer.ErrStale)
			}
			_, err := c.peer.Open(fixture.Context(t), "pool")
			wantIs(t, err, transfer.ErrNoSegment)
			fixture.SameBytes(t, "the closed memory", memory, make([]byte, size))
			must(t, segment.Close())
			old = append(old, remote)
		}
		write(t, otherRemote, 0, []byte{1})
		if err := c.peer.Stats().Rails[0].LastError; errors.Is(err, nd.RemoteError) || errors.Is(err, nd.AccessViolation) {
			t.Errorf("a stale token has been used: %v", err)
		}
		must(t, otherSegment.Close())
		for _, err := range otherFailures() {
			wantIs(t, err, transfer.ErrStale)
		}
	})
}

func TestRestartOfThePeer(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		c, memory := newCouple(t, target), make([]byte, 100)
		_, old := c.share(t, "pool", memory)
		must(t, c.server.Close())
		server := newEngine(t, configOf(target))
		expose(t, server, "pool", memory, transfer.ReadWrite)
		listen(t, server, c.address)

		wantIs(t, old.Write(fixture.Context(t), transfer.Block{Buffer: []byte{1}}), transfer.ErrStale)
		fixture.SameBytes(t, "the new segment", read(t, open(t, c.peer, "pool"), 0, 100), make([]byte, 100))
		wantIs(t, old.Read(fixture.Context(t), transfer.Block{Buffer: []byte{1}}), transfer.ErrStale)
		must(t, c.peer.Send(fixture.Context(t), []byte("again")))
		fixture.Equal(t, "the message", string(receive(t, server).Data), "again")
	})
}

func TestCloseEndsCallsOnBothSides(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		for _, closesEngine := range []bool{false, true} {
			size := scaled(target, mib)
			memory, clients := alloc(t, size), alloc(t, size)
			c := newCouple(t, target)
			_, remote := c.share(t, "pool", memory)
			expose(t, c.client, "pool", clients, transfer.ReadWrite)
			ours, theirs := hammer(t, remote, size), hammer(t, open(t, c.serversPeer(t), "pool"), size)
			if closesEngine {
				received := fixture.Go(t, func() error {
					_, err := c.client.Receive(context.Background())
					return err
				})
				must(t, c.client.Close())
				want(t, received(), nd.Canceled, "engine was closed")
				_, err := c.client.Dial(fixture.Context(t), c.address)
				want(t, err, nd.InvalidHandle, "engine is closed")
			}
			must(t, c.peer.Close())
			for _, err := range ours() {
				want(t, err, nd.Canceled, "was closed")
			}
			want(t, c.peer.Send(fixture.Context(t), nil), nd.Canceled)
			awaitRails(t, c.peer, transfer.RailDown)
			must(t, c.server.Close()) // in case the goodbye was too slow
			for _, err := range theirs() {
				if !errors.Is(err, transfer.ErrStale) {
					want(t, err, nd.Canceled)
				}
			}
		}
	})
}

func TestDiallerReturnsAfterItIsClosed(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		c := newCouple(t, target)
		first := c.serversPeer(t)
		must(t, first.Close())
		expose(t, c.server, "pool", []byte{7}, transfer.ReadOnly)
		fixture.SameBytes(t, "the segment", read(t, open(t, c.peer, "pool"), 0, 1), []byte{7})
		fixture.Equal(t, "whether the Peer is new", c.serversPeer(t) != first, true)
	})
}

func TestOutageLimit(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		c, config := newCouple(t, target), configOf(target)
		config.OutageLimit = 100 * time.Millisecond
		peer := dial(t, newEngine(t, config), c.address)
		must(t, c.server.Close())
		awaitRails(t, peer, transfer.RailDown)
		wantIs(t, peer.Send(within(t, time.Millisecond), nil), context.DeadlineExceeded)
		_, err := peer.Open(fixture.Context(t), "pool")
		want(t, err, nd.HostUnreachable, "OutageLimit of 100ms")

		server := newEngine(t, configOf(target))
		listen(t, server, c.address)
		awaitRails(t, peer, transfer.RailUp)
		must(t, peer.Send(fixture.Context(t), []byte("later")))
		fixture.Equal(t, "the first message", string(receive(t, server).Data), "later")
	})
}

func TestWrongArguments(t *testing.T) {
	t.Parallel()
	refusal := func(_ any, err error) error { return err }
	want(t, refusal(transfer.New(transfer.Config{OutageLimit: -1})), nd.InvalidParameter, "OutageLimit")
	want(t, refusal(transfer.New(transfer.Config{CacheLimit: -1})), nd.InvalidParameter, "CacheLimit")
	want(t, refusal(transfer.New(transfer.Config{LocalAddresses: []netip.Addr{{}}})), nd.InvalidAddress, "LocalAddresses[0]")
	want(t, refusal(transfer.New(transfer.Config{Options: []adapter.Option{adapter.WithProvider("x")}})), nd.InvalidParameter, "no provider")

	c, ctx := newCouple(t, providers()[0]), fixture.Context(t)
	expose(t, c.server, "pool", []byte{1}, transfer.ReadOnly)
	want(t, refusal(c.server.Expose("pool", []byte{1}, transfer.ReadOnly)), nd.SharingViolation, `"pool"`)
	want(t, refusal(c.server.Expose("", []byte{1}, transfer.ReadOnly)), nd.InvalidParameter, "0 bytes")
	want(t, refusal(c.server.Expose("a", nil, transfer.ReadOnly)), nd.InvalidBufferSize, "empty")
	want(t, refusal(c.server.Expose("a", []byte{1}, 0)), nd.InvalidParameter, "ReadOnly or ReadWrite")
	want(t, refusal(c.server.Listen(c.address)), nd.SharingViolation)
	want(t, refusal(c.server.Listen("no port")), nd.InvalidAddress, "host:port")
	want(t, refusal(c.peer.Open(ctx, strings.Repeat("x", 1025))), nd.InvalidParameter, "1025 bytes")
	want(t, c.peer.Send(ctx, make([]byte, transfer.MaxMessageSize+1)), nd.InvalidBufferSize, "1048577 bytes")
	open(t, c.peer, "pool")
	must(t, c.server.Close())
	want(t, refusal(c.client.Dial(ctx, c.address)), nd.ConnectionRefused)

	var (
		engine  *transfer.Engine
		peer    *transfer.Peer
		segment *transfer.Segment
	)
	for _, err := range []error{
		refusal(engine.Listen(c.address)), refusal(engine.Dial(ctx, c.address)), refusal(new(transfer.Engine).Receive(ctx)),
		refusal(engine.Expose("a", nil, 0)), refusal(peer.Open(ctx, "a")), new(transfer.Peer).Send(ctx, nil), new(transfer.Remote).Read(ctx),
	} {
		want(t, err, nd.InvalidHandle, "nil or a zero value")
	}
	must(t, errors.Join(engine.Close(), peer.Close(), segment.Close()))
}

func TestPeersOfOtherKinds(t *testing.T) {
	t.Parallel()
	target, ctx := providers()[0], fixture.Context(t)
	c := newCouple(t, target)
	for data, phrase := range map[string]string{
		"NDTX\x63": "version 99 of the transfer protocol, and this side 1; build both",
		"hello":    "not an engine of package transfer",
	} {
		config := endpoint.Config{}
		config.Params.PrivateData = []byte(data)
		_, err := endpoint.Dial(ctx, c.address, config, target.Options()...)
		var refused *endpoint.RefusedError
		if !errors.As(err, &refused) || !strings.HasPrefix(string(refused.PrivateData), "NDTX\x01") {
			t.Fatalf("the error is %v, want a refusal with the engine's version", err)
		}

		listener, err := endpoint.Listen(freeAddress(target), target.Options()...)
		must(t, err)
		accepted := fixture.Go(t, func() error {
			_, err := listener.Accept(ctx, config)
			return err
		})
		_, err = c.client.Dial(ctx, listener.Addr().String())
		want(t, err, nd.ConnectionRefused, phrase)
		must(t, listener.Close())
		fixture.WantOneOf(t, accepted(), nd.Canceled, nd.InvalidHandle)
	}
}
