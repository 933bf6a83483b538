package conformance

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestCacheSendsThePagesThatAreMappedNow(t *testing.T) {
	const protection, private = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_ANON | unix.MAP_PRIVATE
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		pages, err := unix.Mmap(-1, 0, 2*pageSize, protection, private)
		must(t, err)
		t.Cleanup(func() { must(t, unix.Munmap(pages)) })
		inbox, remapped, seed := server.Zeros(len(pages)), pages[pageSize:], 0
		remapAndSend := func(cache *mr.Cache) {
			t.Helper()
			_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&remapped[0]), uintptr(len(remapped)), protection, private|unix.MAP_FIXED)
			must(t, err)
			seed++
			copy(remapped, fixture.Pattern(seed, len(remapped)))
			hits, region := cache.Stats().Hits, acquire(t, cache, pages, 0)
			must(t, server.Receive("in", inbox.All()))
			must(t, client.Send("out", []nd.SGE{region.SGE(pages)}, 0))
			client.Expect(sent("out"))
			server.Expect(received("in", len(pages)))
			fixture.SameBytes(t, "the message", inbox.Bytes, pages)
			fixture.Equal(t, "the hits", cache.Stats().Hits, hits) // A software provider sends the new pages anyway.
			must(t, cache.Release(region))
		}

		cache := newCache(t, client.Node, 0)
		remapAndSend(cache)
		remapAndSend(cache)

		// The user of the first page must not keep the second registered.
		whole := acquire(t, cache, pages, 0)
		acquire(t, cache, pages[:pageSize], 0)
		must(t, cache.Release(whole))
		remapAndSend(cache)

		vouched, err := client.Adapter.CreateRegistrationCache(mr.CacheConfig{KeepForeignMemory: true})
		must(t, err)
		remapAndSend(vouched)
		fixture.Equal(t, "a hit with KeepForeignMemory", isHit(t, vouched, remapped, 0), true)
		must(t, vouched.Evict(remapped))
		remapAndSend(vouched)
	})
}
