package transfer

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

func alloc(t *testing.T, size int) []byte {
	t.Helper()
	memory, err := mr.Alloc(size)
	must(t, err)
	t.Cleanup(func() { must(t, mr.Free(memory)) })
	return memory
}

// cut divides size bytes into blocks of up to most, in a random order. Buffer makes the buffer of each.
func cut(random *rand.Rand, size, most int, buffer func(offset, size int) []byte) (blocks []transfer.Block) {
	for offset := 0; offset < size; {
		length := min(random.IntN(most+1), size-offset)
		blocks = append(blocks, transfer.Block{Offset: int64(offset), Buffer: buffer(offset, length)})
		offset += length
	}
	for range len(blocks) / 3 { // which leaves some neighbours
		i, j := random.IntN(len(blocks)), random.IntN(len(blocks))
		blocks[i], blocks[j] = blocks[j], blocks[i]
	}
	return blocks
}

// Global memory is neither on the heap nor from Alloc.
var (
	global     [3 * mib]byte
	globalTurn sync.Mutex
)

func TestBlocksOfEveryKindOfMemory(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		globalTurn.Lock()
		defer globalTurn.Unlock()
		size, random := scaled(target, len(global))-11, rand.New(rand.NewPCG(1, 2))
		// On a card the extents end at multiples of 2 MiB, so these reach across one.
		across := func(memory []byte) []byte { return memory[(4*mib-int(mr.Address(memory)%(2*mib))-size/2)%(2*mib):] }
		memory, heap, offHeap := alloc(t, size), across(make([]byte, 2*mib+size)), across(alloc(t, 2*mib+size))
		_, remote := newCouple(t, target).share(t, "pool", memory)
		fixture.Equal(t, "the size", remote.Size(), int64(size))
		kinds := []func(offset, size int) []byte{
			func(offset, size int) []byte { return heap[offset:][:size] },
			func(offset, size int) []byte { return offHeap[offset:][:size] },
			func(offset, size int) []byte { return global[offset:][:size] },
			func(offset, size int) []byte { return global[offset:][:size:size] },
			func(_, size int) []byte { return make([]byte, size) },
		}
		mixed := func(offset, size int) []byte { return kinds[random.IntN(5)](offset, size) }
		for round, buffer := range append(kinds, mixed) {
			for _, most := range []int{3 * kib, size / 2} {
				if target.IsDevice() && most == 3*kib && round < len(kinds) {
					continue // Each request is slow on an emulated device, and the mixed round has small blocks of every kind.
				}
				data := fixture.Pattern(round+most, size)
				blocks := cut(random, size, most, buffer)
				for _, b := range blocks {
					copy(b.Buffer, data[b.Offset:])
				}
				must(t, remote.Write(fixture.Context(t), blocks...))
				fixture.SameBytes(t, "the segment", memory, data)

				data = fixture.Pattern(round+most+10, size)
				copy(memory, data)
				blocks = cut(random, size, most, buffer)
				must(t, remote.Read(fixture.Context(t), blocks...))
				for _, b := range blocks {
					fixture.SameBytes(t, "a block", b.Buffer, data[b.Offset:][:len(b.Buffer)])
				}
			}
		}
		must(t, remote.Read(fixture.Context(t)))
		must(t, remote.Write(fixture.Context(t), transfer.Block{Offset: int64(size)}))
	})
}

func TestBufferCanBeFreedAfterItsCall(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		data := fixture.Pattern(1, 200*kib)
		_, remote := newCouple(t, target).share(t, "pool", data)
		for range 2 { // The second may get the address of the first.
			buffer, err := mr.Alloc(len(data))
			must(t, err)
			must(t, remote.Read(fixture.Context(t), transfer.Block{Buffer: buffer}))
			fixture.SameBytes(t, "the buffer", buffer, data)
			must(t, mr.Free(buffer))
		}
	})
}

func TestBothSidesFromManyGoroutines(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		const share = 300 * kib
		goroutines := scaled(target, 48)
		memories := [][]byte{make([]byte, goroutines*share), alloc(t, goroutines*share)}
		c := newCouple(t, target)
		_, atServer := c.share(t, "pool", memories[0])
		expose(t, c.client, "pool", memories[1], transfer.ReadWrite)
		var running sync.WaitGroup
		for side, remote := range []*transfer.Remote{atServer, open(t, c.serversPeer(t), "pool")} {
			for g := range goroutines {
				running.Go(func() {
					for _, size := range []int{1, 4 * kib, share, 33 * kib} {
						data, back := fixture.Pattern(g+size+side, size), make([]byte, size)
						if err := remote.Write(fixture.Context(t), transfer.Block{Offset: int64(g * share), Buffer: data}); err != nil {
							t.Error(err)
						}
						hasLanded := bytes.Equal(memories[side][g*share:][:size], data)
						if err := remote.Read(fixture.Context(t), transfer.Block{Offset: int64(g * share), Buffer: back}); err != nil {
							t.Error(err)
						}
						if !hasLanded || !bytes.Equal(back, data) {
							t.Errorf("goroutine %d with %d bytes: landed %v, read back %v", g, size, hasLanded, bytes.Equal(back, data))
						}
					}
				})
			}
		}
		running.Wait()
		rail, bytes := c.peer.Stats().Rails[0], uint64(goroutines*(1+37*kib+share))
		fixture.Equal(t, "the bytes read and written", [2]uint64{rail.BytesRead, rail.BytesWritten}, [2]uint64{bytes, bytes})
		fixture.Equal(t, "the rail", rail.Provider+" "+rail.Remote.String(), target.Provider+" "+c.address)
	})
}

func TestRefusedBlocksMoveNothing(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		c, ctx := newCouple(t, target), fixture.Context(t)
		memory := fixture.Pattern(1, 100)
		_, remote := c.share(t, "pool", memory)
		good := transfer.Block{Buffer: make([]byte, 10)}
		for _, offset := range []int64{-1, 91, 101, math.MaxInt64, math.MaxInt64 - 5, math.MinInt64} {
			bad := transfer.Block{Offset: offset, Buffer: make([]byte, 10)}
			want(t, remote.Write(ctx, good, good, bad), nd.InvalidParameter, "Write: block 2 has 10 bytes", `100 bytes of "pool"`)
			want(t, remote.Read(ctx, good, bad), nd.InvalidParameter, "Read: block 1 ")
		}
		expose(t, c.server, "view", memory, transfer.ReadOnly)
		view := open(t, c.peer, "view")
		want(t, view.Write(ctx, good), nd.AccessViolation, "block 0 ", "read-only")
		ended, cancel := context.WithCancel(ctx)
		cancel()
		wantIs(t, remote.Write(ended, good), context.Canceled)
		wantIs(t, remote.Read(ended, good), context.Canceled)

		fixture.SameBytes(t, "the segment", read(t, view, 0, 100), fixture.Pattern(1, 100))
		fixture.SameBytes(t, "the good buffer", good.Buffer, make([]byte, 10))
	})
}
