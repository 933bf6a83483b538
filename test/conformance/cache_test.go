package conformance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var pageSize = os.Getpagesize()

func newCache(t testing.TB, node *fixture.Node, pages int) *mr.Cache {
	t.Helper()
	cache, err := node.Adapter.CreateRegistrationCache(mr.CacheConfig{Limit: pages * pageSize})
	must(t, err)
	return cache
}

func acquire(t testing.TB, cache *mr.Cache, buffer []byte, flags nd.MRFlags) *mr.MemoryRegion {
	t.Helper()
	region, err := cache.Acquire(buffer, flags)
	must(t, err)
	return region
}

// isHit acquires and releases buffer.
func isHit(t testing.TB, cache *mr.Cache, buffer []byte, flags nd.MRFlags) bool {
	t.Helper()
	before := cache.Stats().Hits
	must(t, cache.Release(acquire(t, cache, buffer, flags)))
	return cache.Stats().Hits > before
}

// allocPages returns memory that is freed, and so evicted, when the test ends.
func allocPages(t testing.TB, count int) []byte {
	t.Helper()
	buffer, err := mr.Alloc(count * pageSize)
	must(t, err)
	t.Cleanup(func() { must(t, mr.Free(buffer)) })
	return buffer
}

func TestCacheServesWhatItHoldsWithTheSameRights(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		cache, data := newCache(t, server.Node, 0), fixture.Pattern(1, 50_000)
		whole := data[100:40_000]
		for _, c := range []struct {
			name   string
			buffer []byte
			flags  nd.MRFlags
			hit    bool
		}{
			{"the first use", whole, nd.MRAllowLocalWrite, false},
			{"the second", whole, nd.MRAllowLocalWrite | nd.MRDoNotSecureVM, true},
			{"its first byte", whole[:1], nd.MRAllowLocalWrite, true},
			{"its last byte", whole[len(whole)-1:], nd.MRAllowLocalWrite, true},
			{"a byte more before", data[99:40_000], nd.MRAllowLocalWrite, false},
			{"a byte more after", data[100:40_001], nd.MRAllowLocalWrite, false},
			{"fewer rights", whole, 0, false},
			{"more rights", whole, nd.MRRDMAReadSink, false},
		} {
			fixture.Equal(t, "a hit for "+c.name, isHit(t, cache, c.buffer, c.flags), c.hit)
		}

		part, inbox := whole[20_000:20_100], client.Zeros(100)
		region := acquire(t, cache, part, nd.MRAllowLocalWrite)
		message := []nd.SGE{region.SGE(part)}
		must(t, client.Receive("in", inbox.All()))
		must(t, server.Send("out", message, 0))
		server.Expect(sent("out"))
		client.Expect(received("in", len(part)))
		fixture.SameBytes(t, "the message", inbox.Bytes, part)

		want(t, region.Close(), nd.InvalidDeviceRequest, "Release")
		want(t, region.Deregister(), nd.InvalidDeviceRequest, "Release")
		want(t, newCache(t, server.Node, 0).Release(region), nd.InvalidParameter)
		must(t, cache.Release(region))
		want(t, cache.Release(region), nd.InvalidDeviceState)
		_, err := cache.Acquire(data[:0], 0)
		want(t, err, nd.InvalidBufferSize)

		must(t, cache.Evict(part))
		fixture.Equal(t, "the regions left", cache.Stats().Regions, 0)
		must(t, server.Send("late", message, 0))
		server.Expect(failed(opSend, "late", nd.AccessViolation))
	})
}

func TestCacheEndsRemoteAccessWithTheLastRelease(t *testing.T) {
	eachAccess(t, func(t *testing.T, target fixture.Target, kind nd.RequestType) {
		for _, byWindow := range []bool{false, true} {
			client, server := fixture.Pair(t, target, qp.Config{})
			cache, buffer, local := newCache(t, server.Node, 0), make([]byte, 64), client.Filled(1, 64)
			flags := map[nd.RequestType]nd.MRFlags{opRead: nd.MRAllowRemoteRead, opWrite: nd.MRAllowRemoteWrite}[kind]
			if byWindow {
				flags = nd.MRAllowLocalWrite
			}
			first, second := acquire(t, cache, buffer, flags), acquire(t, cache, buffer, flags)
			remote := first.Remote(buffer)
			if byWindow {
				remote = bind(t, server, fixture.Buffer{Bytes: buffer, Region: first}, 0, len(buffer), readWrite).Remote(buffer)
			}
			must(t, cache.Release(first))
			must(t, access(client, kind, "in time", local.All(), remote.Address, remote.Token))
			client.Expect(done(kind, "in time"))
			arrive(t, client, server)

			must(t, cache.Release(second))
			reused := fixture.Pattern(2, len(buffer))
			copy(buffer, reused)
			must(t, access(client, kind, "late", local.All(), remote.Address, remote.Token))
			expectRefusal(t, client, kind, nd.AccessViolation)
			fixture.SameBytes(t, "the reused buffer", buffer, reused)
		}
	})
}

func TestCacheGrantsNoMoreThanWasAcquired(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		cache, whole := newCache(t, server.Node, 0), make([]byte, 64)
		acquire(t, cache, whole, nd.MRAllowRemoteRead)
		remote := acquire(t, cache, whole[:8], nd.MRAllowRemoteRead).Remote(whole[:8])
		must(t, client.Read("beyond", client.Zeros(8).All(), remote.Address+8, remote.Token, 0))
		expectRefusal(t, client, opRead, nd.AccessViolation)
	})
}

func TestCacheLimitBoundsWhatItKeepsAlive(t *testing.T) {
	const size, limit = 256 * kib, mib
	type message struct {
		header  [kib]byte
		payload *[size]byte
	}
	newMessage := func(payload *[size]byte) *message { return &message{payload: payload} }
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		for name, c := range map[string]struct {
			partOf func(*[size]byte) []byte
			kept   int
		}{
			"the first KiB": {func(b *[size]byte) []byte { return b[:kib:kib] }, limit},
			"the last KiB":  {func(b *[size]byte) []byte { return b[size-kib:] }, limit},
			"a header":      {func(b *[size]byte) []byte { return newMessage(b).header[:] }, 0},
		} {
			cache := newCache(t, fixture.Open(t, target), limit/pageSize)
			var dropped []weak.Pointer[[size]byte]
			for range 3 * limit / size {
				buffer := new([size]byte)
				isHit(t, cache, c.partOf(buffer), 0)
				dropped = append(dropped, weak.Make(buffer))
			}
			runtime.GC()
			alive := slices.DeleteFunc(dropped, func(p weak.Pointer[[size]byte]) bool { return p.Value() == nil })
			fixture.Equal(t, name+": the bytes alive", len(alive)*size, c.kept)
			fixture.Equal(t, name+": the bytes counted", cache.Stats().Bytes, c.kept)
		}

		cache, whole := newCache(t, fixture.Open(t, target), limit/pageSize), make([]byte, size)
		for offset := 0; offset < size; offset += size / 8 {
			isHit(t, cache, whole[offset:][:kib], 0)
		}
		fixture.Equal(t, "the parts of one buffer", cache.Stats(), mr.CacheStats{Regions: 8, Bytes: size, Misses: 8})
	})
}

func TestCacheEvictsTheLeastRecentlyUsedAndNothingInUse(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		cache, memory := newCache(t, fixture.Open(t, target), 3), allocPages(t, 8)
		page := func(i int) []byte { return memory[i*pageSize:][:10] }
		var hits []bool
		for _, i := range []int{0, 1, 2, 0, 3, 0, 2, 3, 1} {
			hits = append(hits, isHit(t, cache, page(i), 0))
		}
		fixture.Equal(t, "the hits", hits, []bool{false, false, false, true, false, true, true, true, false})

		isHit(t, cache, memory, nd.MRAllowLocalWrite)
		fixture.Equal(t, "after a buffer above the limit", cache.Stats(), mr.CacheStats{Regions: 3, Bytes: 3 * pageSize, Hits: 4, Misses: 6, Evictions: 3})

		var held []*mr.MemoryRegion
		for i := range 5 {
			held = append(held, acquire(t, cache, page(i), 0))
		}
		fixture.Equal(t, "the bytes in use", cache.Stats().Bytes, 5*pageSize)
		for _, region := range held {
			want(t, region.Register(memory, 0), nd.InvalidDeviceState, "holds a buffer")
			must(t, cache.Release(region))
		}
		fixture.Equal(t, "the bytes kept", cache.Stats().Bytes, 3*pageSize)
	})
}

func TestCacheNeverServesFreedMemory(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		caches, inbox := []*mr.Cache{newCache(t, client.Node, 0), newCache(t, server.Node, 0)}, server.Zeros(pageSize)
		for round := range 4 { // The system tends to give the same address again.
			buffer, err := mr.Alloc(pageSize)
			must(t, err)
			copy(buffer, fixture.Pattern(round, pageSize))
			fixture.Equal(t, "a hit", isHit(t, caches[1], buffer[1:], 0), false)
			region := acquire(t, caches[0], buffer, 0)
			must(t, server.Receive("in", inbox.All()))
			must(t, client.Send("out", []nd.SGE{region.SGE(buffer)}, 0))
			client.Expect(sent("out"))
			server.Expect(received("in", pageSize))
			fixture.SameBytes(t, "the message", inbox.Bytes, buffer)
			if round == 0 {
				want(t, mr.Free(buffer), nd.DeviceBusy, "Release")
				want(t, caches[0].Evict(buffer), nd.DeviceBusy, "Release")
				fixture.Equal(t, "a hit after Evict", isHit(t, caches[0], buffer, 0), false)
			}
			must(t, caches[0].Release(region))
			must(t, mr.Free(buffer))
			fixture.Equal(t, "the regions left", caches[0].Stats().Regions+caches[1].Stats().Regions, 0)
		}
	})
}

func TestCacheGoesWithItsAdapter(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		node, memory := fixture.Open(t, target), allocPages(t, 2)
		cache := newCache(t, node, 0)
		isHit(t, cache, memory[:1], 0)
		held := acquire(t, cache, memory, 0)
		must(t, node.Adapter.Close())
		_, err := cache.Acquire(memory, 0)
		want(t, err, nd.InvalidHandle)
		fixture.Equal(t, "the regions left", cache.Stats().Regions, 0)
		must(t, cache.Release(held))
	})
}

func TestCacheHitsDoNotAllocate(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		cache, memory := newCache(t, fixture.Open(t, target), 0), allocPages(t, 2)
		isHit(t, cache, memory, 0)
		fixture.Equal(t, "the allocations", testing.AllocsPerRun(100, func() {
			for _, buffer := range [...][]byte{memory, memory[5:9]} {
				if region, err := cache.Acquire(buffer, 0); err != nil || cache.Release(region) != nil {
					t.Fatal("the hit failed")
				}
			}
		}), 0)
	})
}

func TestCacheIsSafeBesideEvictionsAndFrees(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		cache, shared := newCache(t, fixture.Open(t, target), 6), allocPages(t, 8)
		use := func(buffer []byte) error {
			region, err := cache.Acquire(buffer, 0)
			if err != nil {
				return err
			}
			if err := region.Register(buffer, 0); !errors.Is(err, nd.InvalidDeviceState) {
				return fmt.Errorf("the region in use is not registered: %w", err)
			}
			return cache.Release(region)
		}
		var waits []func() error
		for seed := range uint64(3) {
			waits = append(waits, fixture.Go(t, func() error {
				random := rand.New(rand.NewPCG(seed, 0))
				for range rounds(target, 200, 10) {
					own, err := mr.Alloc(pageSize)
					part := shared[random.IntN(7*pageSize):][:1+random.IntN(pageSize)]
					if err := errors.Join(err, use(own), use(part), mr.Free(own)); err != nil {
						return err
					}
					if err := cache.Evict(part[:1]); err != nil && !errors.Is(err, nd.DeviceBusy) {
						return err
					}
				}
				return nil
			}))
		}
		for _, wait := range waits {
			must(t, wait())
		}
		must(t, cache.Evict(shared))
		fixture.Equal(t, "the bytes left", cache.Stats().Bytes, 0)
	})
}

func BenchmarkCacheHit(b *testing.B) {
	for _, regions := range []int{10, 1000, 100_000} {
		cache, memory := newCache(b, fixture.Open(b, fixture.Targets()[0]), 2*regions), make([]byte, 64*regions)
		for i := range regions {
			isHit(b, cache, memory[64*i:][:64], 0)
		}
		for _, size := range []int{64, 8} { // the buffer that was registered, and a part of it
			b.Run(fmt.Sprintf("regions=%d/bytes=%d", regions, size), func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					region, err := cache.Acquire(memory[i%10*(regions/10)*64:][:size], 0)
					if err != nil || cache.Release(region) != nil {
						b.Fatal("the hit failed")
					}
				}
			})
		}
	}
}

func BenchmarkCacheEvict(b *testing.B) {
	for _, regions := range []int{3000, 30_000} {
		cache, memory := newCache(b, fixture.Open(b, fixture.Targets()[0]), 2*regions), make([]byte, 64*regions)
		for i := range regions {
			isHit(b, cache, memory[64*i:][:64], 0)
		}
		b.Run(fmt.Sprintf("regions=%d", regions), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				buffer := memory[i%regions*64:][:64]
				must(b, cache.Evict(buffer))
				isHit(b, cache, buffer, 0)
			}
		})
	}
}
