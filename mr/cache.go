package mr

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
)

// CacheConfig describes a registration cache.
type CacheConfig struct {
	// Limit is how many bytes the cache keeps; zero means 256 MiB. Each buffer counts as the
	// whole pages that it touches. A buffer on Go's heap counts as at least its whole
	// allocation, which it keeps alive. Regions in use are never evicted, so they can exceed
	// the limit.
	Limit int
	// KeepForeignMemory also keeps memory that is neither on Go's heap nor from [Alloc],
	// such as that of mmap or C's malloc. The program then promises to call [Cache.Evict]
	// before it unmaps, remaps, frees or discards any of it. Otherwise a device would
	// go on using the old pages, and report success.
	KeepForeignMemory bool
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
// It takes any buffer. A region stays registered after its last Release only if both of
// these hold, since otherwise keeping it could change a result:
//
//   - The region has no remote right, and no window is bound to it.
//   - The buffer is from [Alloc], or from a Go allocation without pointers. [Free] evicts
//     the first kind. The cache keeps the second kind alive until it evicts the region.
//     For other memory, see [CacheConfig].
//
// On a device, all caches together keep at most half of the limit on locked memory.
// If Register or a Create method runs out of resources, they evict their unused regions.
type Cache memory.Cache

const cacheName = "registration cache"

func (c *Cache) inner() *memory.Cache { return (*memory.Cache)(c) }

func (c *Cache) isMissing() bool { return c == nil || c.inner().Adapter() == nil }

// Config returns the configuration, with its defaults.
func (c *Cache) Config() CacheConfig {
	if c.isMissing() {
		return CacheConfig{}
	}
	return CacheConfig(c.inner().Config())
}

// Acquire returns a region that has exactly these rights and holds buffer. If the rights
// include a remote one, the region holds only buffer. Otherwise it may be larger.
// The region stays registered until [Cache.Release], which must follow each Acquire. Callers
// share the region, so its Deregister and Close fail.
//
// A hit allocates nothing and waits for no registration. A miss is a [MemoryRegion.Register].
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
// the region have their results, and the peer is done with it. Once the last Release
// has returned, the region's remote token and its windows grant nothing.
func (c *Cache) Release(region *MemoryRegion) error {
	if c.isMissing() {
		return fault.Missing("Release", cacheName)
	}
	return fault.In("Release", c.inner().Release(region.inner()))
}

// Evict deregisters every region of the cache that overlaps buffer. It fails with
// [nd.DeviceBusy] if such a region is in use. Acquire then no longer returns that region, and
// its last Release deregisters it.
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

// Close deregisters all of the cache's regions, even those in use. A later Release does
// nothing.
func (c *Cache) Close() error {
	if c.isMissing() {
		return nil
	}
	return c.inner().Close()
}
