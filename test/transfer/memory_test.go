//go:build !race

// The race detector has sync.Pool drop values at random, and makes large messages slow.

package transfer

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

func TestCallsAllocateNothing(t *testing.T) {
	for _, target := range providers() {
		if target.Transport != fixture.SharedMem { // Only there does a call never sleep.
			continue
		}
		t.Run(target.Name, func(t *testing.T) {
			memory, local, ctx := alloc(t, mib), make([]byte, mib), fixture.Context(t)
			_, remote := newCouple(t, target).share(t, "pool", memory)
			var many []transfer.Block
			for i := range 5000 {
				many = append(many, transfer.Block{Offset: int64(i * 7 % 256 * 4096), Buffer: local[i%256*4096:][:4096]})
			}
			allocations := testing.AllocsPerRun(50, func() {
				if remote.Read(ctx, many...) != nil || remote.Write(ctx, transfer.Block{Buffer: local[:4096]}) != nil {
					t.Error("a call has failed")
				}
			})
			fixture.Equal(t, "the allocations", allocations, 0)
		})
	}
}

func TestPeersThatLeaveCannotFillTheInbox(t *testing.T) {
	t.Parallel()
	c, data := newCouple(t, providers()[0]), make([]byte, mib)
	const held = 64 // MiB
	for range held / 2 {
		peer := dial(t, c.client, c.address)
		must(t, errors.Join(peer.Send(fixture.Context(t), data), peer.Send(fixture.Context(t), data), peer.Close()))
	}
	late := dial(t, c.client, c.address)
	wantIs(t, late.Send(within(t, 100*time.Millisecond), nil), context.DeadlineExceeded)
	for range held {
		fixture.Equal(t, "the size of a message", len(receive(t, c.server).Data), mib)
	}
	must(t, late.Send(fixture.Context(t), []byte("late")))
	fixture.Equal(t, "the last message", string(receive(t, c.server).Data), "late")
}
