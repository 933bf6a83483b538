package transfer

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

func TestMessagesBothWays(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		c := newCouple(t, target)
		sizes := []int{0, 1, 16*kib - 51, 16*kib - 50, 16*kib - 49, 0, 200 * kib, transfer.MaxMessageSize}
		if !target.IsDevice() { // more than a window
			sizes = append(sizes, mib, mib, 5, mib, mib, mib)
		}
		client := c.serversPeer(t)
		send := func(peer *transfer.Peer) func() error {
			return fixture.Go(t, func() (err error) {
				for i := 0; i < len(sizes) && err == nil; i++ {
					data := fixture.Pattern(i, sizes[i])
					err = peer.Send(fixture.Context(t), data)
					clear(data)
				}
				return err
			})
		}
		there, back := send(c.peer), send(client)
		for i, size := range sizes {
			for engine, from := range map[*transfer.Engine]*transfer.Peer{c.server: client, c.client: c.peer} {
				message := receive(t, engine)
				fixture.SameBytes(t, "a message", message.Data, fixture.Pattern(i, size))
				fixture.Equal(t, "whether it names its sender", message.From == from, true)
			}
		}
		must(t, errors.Join(there(), back()))
	})
}

func TestMessagesHandOverMemory(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		c, memory := newCouple(t, target), make([]byte, 100*kib)
		_, remote := c.share(t, "pool", memory)
		for round := range 5 {
			write(t, remote, 0, fixture.Pattern(round, len(memory)))
			client := c.serversPeer(t)
			fixture.SameBytes(t, "what the client wrote", memory, fixture.Pattern(round, len(memory)))
			copy(memory, fixture.Pattern(round+10, len(memory)))
			must(t, client.Send(fixture.Context(t), nil))
			receive(t, c.client)
			fixture.SameBytes(t, "what the server stored", read(t, remote, 0, len(memory)), fixture.Pattern(round+10, len(memory)))
		}
	})
}

func TestManySendersAndOpeners(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		c, goroutines := newCouple(t, target), scaled(target, 250)
		expose(t, c.server, "pool", []byte{1}, transfer.ReadOnly)
		var running sync.WaitGroup
		defer running.Wait()
		for g := range goroutines {
			running.Go(func() {
				for i := range 4 {
					_, err := c.peer.Open(fixture.Context(t), "pool")
					if err = errors.Join(err, c.peer.Send(fixture.Context(t), []byte{byte(g), byte(i)})); err != nil {
						t.Error(err)
					}
				}
			})
		}
		next := make([]byte, goroutines)
		for range 4 * goroutines {
			data := receive(t, c.server).Data
			fixture.Equal(t, "a sender's next message", data[1], next[data[0]])
			next[data[0]]++
		}
	})
}

func TestSlowReceiverHoldsUpOnlyItsMessages(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		c := newCouple(t, target)
		for i := range 3 {
			must(t, c.peer.Send(fixture.Context(t), fixture.Pattern(i, mib)))
		}
		wantIs(t, c.peer.Send(within(t, 200*time.Millisecond), fixture.Pattern(9, mib)), context.DeadlineExceeded)
		fourth := fixture.Go(t, func() error { return c.peer.Send(fixture.Context(t), fixture.Pattern(3, mib)) })

		_, remote := c.share(t, "pool", []byte{7})
		fixture.SameBytes(t, "the segment", read(t, remote, 0, 1), []byte{7})
		must(t, dial(t, c.client, c.address).Send(fixture.Context(t), fixture.Pattern(8, mib)))
		for _, seed := range []int{0, 1, 2, 8, 3} {
			fixture.SameBytes(t, "a message", receive(t, c.server).Data, fixture.Pattern(seed, mib))
		}
		must(t, fourth())
	})
}
