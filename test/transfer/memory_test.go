//go:build !race

// The race detector has sync.Pool drop values at random, and makes large messages slow.

package transfer

import (
	"context"
	"errors"
	"fmt"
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
			calls := func() {
				must(t, remote.Read(ctx, many...))
				must(t, remote.Write(ctx, transfer.Block{Buffer: local[:4096]}))
			}
			// The count includes the engines' probes, of which a slow run has many. The calls' own would be in every run.
			fixture.Eventually(t, func() error {
				if allocations := testing.AllocsPerRun(20, calls); allocations > 0 {
					return fmt.Errorf("a Read and a Write make %v allocations", allocations)
				}
				return nil
			})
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
