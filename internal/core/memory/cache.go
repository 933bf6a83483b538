package memory

import (
	"errors"
	"os"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

var errCached = fault.New(nd.InvalidDeviceRequest, "the region belongs to a registration cache; call the cache's Release instead")

// A Cache is the inside of a registration cache. Its regions are its own children,
// and not the adapter's.
type Cache struct {
	// changing is held while regions are registered or deregistered, and comes before
	// mu. A hit does not take it.
	changing sync.Mutex

	mu          sync.Mutex // guards the fields down to closed, and the entries' users
	index       index      // the entries that may be served
	inUse, idle entryList  // every entry is on one; idle has the least recently used first
	stats       CacheStats
	closed      bool

	limit   int
	adapter *device.Adapter
	closer  device.Closer
}

// CacheStats is mr.CacheStats.
type CacheStats struct {
	Regions, Bytes          int
	Hits, Misses, Evictions uint64
}

// An entry is one registration of a cache.
type entry struct {
	span
	region         Region
	cache          *Cache
	block          *sharedmem.Block // holds the buffer, if that came from Alloc
	users          int
	previous, next *entry
}

// bytes is the size of the pages that s touches.
func (s span) bytes() int {
	mask := uint64(os.Getpagesize() - 1)
	return int((s.end+mask)&^mask - s.start&^mask)
}

func spanOf(buffer []byte, flags nd.MRFlags) span {
	return span{cpu.Address(buffer), cpu.Address(buffer) + uint64(len(buffer)), flags}
}

// NewCache makes an empty cache of h.
func NewCache(h *device.Adapter, limit int) (*Cache, error) {
	return device.Create(h, device.Region, func() (*Cache, error) {
		c := &Cache{adapter: h, limit: limit, index: index{exact: map[span]*entry{}, buckets: map[chunk]bucket{}}}
		c.inUse.init()
		c.idle.init()
		return c, nil
	})
}

// Adapter returns the adapter that made c.
func (c *Cache) Adapter() *device.Adapter { return c.adapter }

// Limit returns the bytes that may stay registered.
func (c *Cache) Limit() int { return c.limit }

// Stats returns the present figures.
func (c *Cache) Stats() CacheStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

// Acquire begins a use of a region that holds buffer with flags, both of which are checked.
func (c *Cache) Acquire(buffer []byte, flags nd.MRFlags) (*Region, error) {
	wanted := spanOf(buffer, flags)
	if region, err := c.use(wanted); region != nil || err != nil {
		return region, err
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	if region, err := c.use(wanted); region != nil || err != nil { // another caller had the same miss
		return region, err
	}
	return c.register(buffer, wanted)
}

// use returns nil and no error for a miss.
func (c *Cache) use(wanted span) (*Region, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, fault.Closed("registration cache")
	}
	e := c.index.find(wanted)
	if err := c.adapter.Removal(); err != nil || e == nil {
		return nil, err
	}
	c.stats.Hits++
	e.users++
	c.inUse.moveToBack(e)
	return &e.region, nil
}

// register adds an entry that has one user. The lock changing is held.
func (c *Cache) register(buffer []byte, wanted span) (*Region, error) {
	if size := wanted.bytes(); size <= c.limit { // A larger one will not stay, so nothing need make way.
		if err := c.shrink(c.limit - size); err != nil {
			return nil, err
		}
	}
	e := &entry{span: wanted, cache: c, users: 1}
	e.region.adapter, e.region.cached = c.adapter, e
	err := e.region.Register(buffer, wanted.flags)
	if status := nd.StatusOf(err); status == nd.InsufficientResources || status == nd.NoMemory {
		if err = c.shrink(0); err == nil {
			err = e.region.Register(buffer, wanted.flags)
		}
	}
	if err != nil {
		return nil, err
	}
	e.block = e.region.block
	e.block.AddEvictor(e)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.index.add(e)
	c.inUse.moveToBack(e)
	c.stats.Misses++
	c.stats.Regions++
	c.stats.Bytes += e.bytes()
	return &e.region, nil
}

// Release ends a use of region, which may be nil.
func (c *Cache) Release(region *Region) error {
	if region == nil || region.cached == nil || region.cached.cache != c {
		return fault.New(nd.InvalidParameter, "the region is nil, or did not come from this cache's Acquire")
	}
	mustShrink, err := c.endUse(region.cached)
	if !mustShrink {
		return err
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	return c.shrink(c.limit)
}

func (c *Cache) endUse(e *entry) (mustShrink bool, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return false, nil
	case e.users == 0:
		return false, fault.New(nd.InvalidDeviceState, "the region was released as often as it was acquired")
	}
	e.users--
	if e.users > 0 {
		return false, nil
	}
	if e.bytes() > c.limit {
		c.index.remove(e)
	}
	if !c.index.has(e) {
		c.idle.moveToFront(e)
		return true, nil
	}
	c.idle.moveToBack(e)
	return c.stats.Bytes > c.limit, nil
}

// shrink evicts idle entries: those that are not served any more, and then the oldest
// until limit bytes are registered. The lock changing is held.
func (c *Cache) shrink(limit int) error {
	var errs []error
	for e := c.forgetOldest(limit); e != nil; e = c.forgetOldest(limit) {
		errs = append(errs, e.deregister())
	}
	return errors.Join(errs...)
}

func (c *Cache) forgetOldest(limit int) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.idle.front()
	if e == nil || c.stats.Bytes <= limit && c.index.has(e) {
		return nil
	}
	c.forget(e)
	c.stats.Evictions++
	return e
}

// forget drops e, which the caller must then deregister. The lock mu is held.
func (c *Cache) forget(e *entry) {
	c.index.remove(e)
	e.unlink()
	c.stats.Regions--
	c.stats.Bytes -= e.bytes()
}

func (e *entry) deregister() error {
	// Until the block is released, a Free must find e, and wait for the lock changing.
	defer e.block.RemoveEvictor(e)
	return e.region.tearDown()
}

// Evict implements sharedmem.Evictor.
func (e *entry) Evict() {
	_ = e.cache.evict(func() []*entry { return []*entry{e} }) // Free reports a block that is still registered.
}

// Evict evicts the entries that overlap buffer.
func (c *Cache) Evict(buffer []byte) error {
	gone := spanOf(buffer, 0)
	overlaps := func(e *entry) bool { return len(buffer) > 0 && e.overlaps(gone) }
	return c.evict(func() []*entry { return append(c.idle.filter(overlaps), c.inUse.filter(overlaps)...) })
}

// evict ends the serving of the entries that selected returns under the lock mu, and
// deregisters the idle ones.
func (c *Cache) evict(selected func() []*entry) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.mu.Lock()
	busy := 0
	for _, e := range selected() {
		if e.users > 0 {
			busy++
		} else if c.index.has(e) {
			c.idle.moveToFront(e)
		}
		c.index.remove(e)
	}
	c.mu.Unlock()
	if err := c.shrink(c.limit); err != nil || busy == 0 {
		return err
	}
	return fault.New(nd.DeviceBusy, "regions that overlap the buffer are in use (%d); Release them before the memory goes", busy)
}

// Failed implements device.Child. A cache has no waiters.
func (c *Cache) Failed(error) {}

// Close deregisters every region.
func (c *Cache) Close() error {
	return c.closer.Do(c.adapter, c, func() error {
		c.changing.Lock()
		defer c.changing.Unlock()
		c.mu.Lock()
		c.closed = true
		for e := c.inUse.front(); e != nil; e = c.inUse.front() {
			c.idle.moveToBack(e)
		}
		c.mu.Unlock()
		return c.shrink(0)
	})
}
