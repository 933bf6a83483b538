package mr

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
)

// CacheConfig describes a registration cache.
type CacheConfig struct {
	// Limit is how many bytes stay registered, each buffer counting with the whole
	// pages that it touches. Only regions in use can take the cache beyond it, until
	// they are released. Zero means 256 MiB.
	Limit int
}

// CacheStats is what a registration cache holds, and what it has done so far.
type CacheStats struct {
	Regions, Bytes          int // registered now, in use or not; bytes count as for the limit
	Hits, Misses, Evictions uint64
}

// A Cache keeps buffers registered between their uses, as MPI libraries do, because
// registering takes a device far longer than a small transfer. It evicts the least
// recently used first. An adapter creates it. Its methods are safe for concurrent use.
//
// A registration is stale once other pages are at its address. A cache never serves one:
//
//   - It keeps Go memory alive until it evicts it, so the address is not reused.
//   - [Free] evicts memory from [Alloc].
//   - For any other memory, such as that of mmap or C's malloc, the program must call
//     [Cache.Evict] before it unmaps, remaps, frees or discards any of it.
//
// Remote rights last until the eviction. To end a peer's access sooner, call Evict,
// or acquire the buffer without them and bind a window.
type Cache memory.Cache

const cacheName = "registration cache"

func (c *Cache) inner() *memory.Cache { return (*memory.Cache)(c) }

func (c *Cache) isMissing() bool { return c == nil || c.inner().Adapter() == nil }

// Config returns the configuration, with its defaults.
func (c *Cache) Config() CacheConfig {
	if c.isMissing() {
		return CacheConfig{}
	}
	return CacheConfig{Limit: c.inner().Limit()}
}

// Acquire returns a region that has exactly these rights and holds buffer, perhaps as
// a part of a larger one. It stays registered until [Cache.Release], which must follow
// each Acquire. Callers share the region, so its Deregister and Close fail.
//
// A hit allocates nothing, waits for no registration, and takes the same steps in a
// cache of any size. A miss is a [MemoryRegion.Register]; if that runs out of locked
// memory, the cache evicts all that is not in use, and tries once more.
func (c *Cache) Acquire(buffer []byte, flags nd.MRFlags) (*MemoryRegion, error) {
	const op = "Acquire"
	if c.isMissing() {
		return nil, fault.Missing(op, cacheName)
	}
	if err := checkRegistration(c.inner().Adapter(), buffer, flags); err != nil {
		return nil, fault.In(op, err)
	}
	region, err := c.inner().Acquire(buffer, withImplied(flags)&^nd.MRDoNotSecureVM)
	return (*MemoryRegion)(region), fault.In(op, err)
}

// Release ends one use of a region from Acquire. Call it once the requests that use
// the region have their results, the peer is done with it, and no window is bound to it.
func (c *Cache) Release(region *MemoryRegion) error {
	if c.isMissing() {
		return fault.Missing("Release", cacheName)
	}
	return fault.In("Release", c.inner().Release(region.inner()))
}

// Evict deregisters every region of the cache that overlaps buffer, and so takes time
// for each region in the cache. It fails with [nd.DeviceBusy] if any of them is in use:
// that one is not served again, and is deregistered when it is released.
func (c *Cache) Evict(buffer []byte) error {
	if c.isMissing() {
		return fault.Missing("Evict", cacheName)
	}
	return fault.In("Evict", c.inner().Evict(buffer))
}

// Stats returns the cache's present figures.
func (c *Cache) Stats() CacheStats {
	if c.isMissing() {
		return CacheStats{}
	}
	return CacheStats(c.inner().Stats())
}

// Close deregisters all of the cache's regions, in use or not. They need no Release
// after that, and one does nothing.
func (c *Cache) Close() error {
	if c.isMissing() {
		return nil
	}
	return c.inner().Close()
}
