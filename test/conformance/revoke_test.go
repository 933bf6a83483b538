package conformance

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A revocation takes a buffer back while the client streams requests that use it.
type revocation struct {
	name     string
	kind     nd.RequestType
	atServer bool // The buffer is the server's.
	window   bool // A window is closed, in place of Deregister.
	alloc    bool // The server's buffer comes from mr.Alloc.
}

// isSource reports whether the bytes travel from the buffer to the other end.
func (r revocation) isSource() bool { return r.atServer == (r.kind == opRead) }

func TestBufferIsLeftAloneOnceItIsTakenBackUnderBusyTraffic(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		for _, r := range []revocation{
			{name: "source of Sends", kind: opSend},
			{name: "source of Writes", kind: opWrite},
			{name: "source of Writes to Alloc", kind: opWrite, alloc: true},
			{name: "sink of Reads", kind: opRead},
			{name: "sink of Reads from Alloc", kind: opRead, alloc: true},
			{name: "Receives", kind: opSend, atServer: true},
			{name: "target of Writes", kind: opWrite, atServer: true},
			{name: "target of Writes in Alloc", kind: opWrite, atServer: true, alloc: true},
			{name: "target of Reads", kind: opRead, atServer: true},
			{name: "target of Reads in Alloc", kind: opRead, atServer: true, alloc: true},
			{name: "window for Writes", kind: opWrite, atServer: true, window: true},
			{name: "window for Writes in Alloc", kind: opWrite, atServer: true, window: true, alloc: true},
			{name: "window for Reads", kind: opRead, atServer: true, window: true},
		} {
			for _, size := range []int{8, 3000, 200 * kib}[:rounds(target, 3, 2)] {
				t.Run(fmt.Sprint(r.name, ",", size), func(t *testing.T) { r.run(t, target, size) })
			}
		}
	})
}

func (r revocation) run(t *testing.T, target fixture.Target, size int) {
	// The program stores laterByte once the buffer is its own again. Both buffers begin as zeros.
	const depth, laterByte = 8, 0xee
	memory := memoryFor(t, size, r.alloc)
	client, server := oneQueueEnd(t, target, depth), oneQueueEnd(t, target, depth)
	fixture.Join(client, server)
	local, remote := client.Zeros(size), server.Register(memory, fixture.AllRights)
	revoked, other := local, remote
	if r.atServer {
		revoked, other = remote, local
	}
	token, takeBack := remote.Token(), revoked.Region.Deregister
	if r.window {
		window := bind(t, server, remote, 0, size, readWrite)
		token, takeBack = window.GetRemoteToken(), window.Close
	}

	ctx, localSGE, remoteSGE := fixture.Context(t), local.All(), remote.All()
	var receives atomic.Int64
	requests := int64(0)
	underWay := make(chan struct{})
	serverDone := fixture.Go(t, func() error {
		return streamUntilFailure(ctx, server, depth, func() (bool, error) {
			if r.kind != opSend {
				return false, nil
			}
			defer receives.Add(1)
			return true, server.Receive(nil, remoteSGE)
		})
	})
	clientDone := fixture.Go(t, func() error {
		return streamUntilFailure(ctx, client, depth, func() (bool, error) {
			if r.kind == opSend && requests == receives.Load() {
				return false, nil
			}
			requests++
			if requests == 5*depth {
				close(underWay)
			}
			if r.kind == opSend {
				return true, client.Send(nil, localSGE, 0)
			}
			return true, access(client, r.kind, nil, localSGE, remote.At(0), token)
		})
	})
	select {
	case <-underWay:
	case <-ctx.Done():
		t.Fatalf("the stream has stalled; the client's Err is %v", client.Err())
	}

	must(t, takeBack())
	fill(revoked.Bytes, laterByte)
	must(t, clientDone())
	must(t, serverDone())
	_, _ = client.AwaitEnd(), server.AwaitEnd() // That it ends is the point.
	fixture.SameBytes(t, "the buffer that was taken back", revoked.Bytes, bytes.Repeat([]byte{laterByte}, size))
	if !r.isSource() || target.Has(fixture.DeregisterStopsSends) {
		fixture.SameBytes(t, "the other end's buffer", other.Bytes, make([]byte, size))
	}
}

// oneQueueEnd returns an end, on an adapter of its own, with one completion queue for both directions.
func oneQueueEnd(t *testing.T, target fixture.Target, depth int) *fixture.End {
	t.Helper()
	node := fixture.Open(t, target)
	queue := node.NewCQ(2 * depth)
	return node.NewEnd(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, ReceiveQueueDepth: depth, InitiatorQueueDepth: depth})
}

// streamUntilFailure polls busily, and keeps up to depth requests outstanding,
// until the connection ends. Post reports whether it has posted one.
func streamUntilFailure(ctx context.Context, e *fixture.End, depth int, post func() (bool, error)) error {
	var poller busyPoller
	for outstanding := 0; e.Err() == nil; outstanding -= len(poller.poll(e)) {
		for outstanding < depth {
			posted, err := post()
			if err != nil {
				return err
			}
			if !posted {
				break
			}
			outstanding++
		}
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("the connection has not ended: %w", err)
		}
	}
	return nil
}
