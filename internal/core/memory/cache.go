package memory

import (
	"errors"
	"math"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/interval"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

var errCached = fault.New(nd.InvalidDeviceRequest, "the region belongs to a registration cache; call the cache's Release instead")

// remoteRights leaves out the bit that MRAllowRemoteWrite shares with MRAllowLocalWrite.
const remoteRights = (nd.MRAllowRemoteRead | nd.MRAllowRemoteWrite | nd.MRAllowRemoteAtomic) &^ nd.MRAllowLocalWrite

// A Cache is the inside of a registration cache. Its regions are its own children,
// and not the adapter's.
type Cache struct {
	// changing is held while regions are registered or deregistered, and comes before
	// mu. A hit does not take it.
	changing sync.Mutex

	mu    sync.Mutex // guards the fields down to closed, and the entries' users
	index index
	// idle has the entries without users: first those that are not served any more,
	// and then the least recently used.
	idle   entryList
	budget budget
	stats  CacheStats // its Bytes leave out the budget's
	closed bool

	config  CacheConfig
	adapter *device.Adapter
	closer  device.Closer
}

// CacheConfig is mr.CacheConfig.
type CacheConfig struct {
	Limit             int
	KeepForeignMemory bool
}

// CacheStats is mr.CacheStats.
type CacheStats struct {
	Regions, Bytes          int
	Hits, Misses, Evictions uint64
}

// An entry is one registration of a cache.
type entry struct {
	span
	cost
	isKept bool // it may stay after its last Release, and is in the budget
	region Region
	cache  *Cache
	block  *sharedmem.Block // holds the buffer, if that came from Alloc

	users          int
	inAll, inKept  interval.Node[*entry]
	previous, next *entry
}

// NewCache makes an empty cache of h.
func NewCache(h *device.Adapter, config CacheConfig) (*Cache, error) {
	return device.Create(h, device.Region, func() (*Cache, error) {
		c := &Cache{adapter: h, config: config, index: newIndex(), budget: newBudget(config.Limit, h.Device)}
		c.idle.init()
		device.AddReclaimer(c)
		return c, nil
	})
}

// Adapter returns the adapter that made c.
func (c *Cache) Adapter() *device.Adapter { return c.adapter }

// Config returns what c was made with.
func (c *Cache) Config() CacheConfig { return c.config }

// Stats returns the present figures.
func (c *Cache) Stats() CacheStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Bytes += c.budget.bytes
	return stats
}

// Acquire begins a use of a region that holds buffer with flags, both of which are checked.
func (c *Cache) Acquire(buffer []byte, flags nd.MRFlags) (*Region, error) {
	wanted := span{interval.Of(buffer), flags}
	region, err := c.use(wanted)
	if region != nil || err != nil {
		return region, err
	}
	err = device.RetryAfterReclaim(func() (err error) {
		c.changing.Lock()
		defer c.changing.Unlock()
		if region, err = c.use(wanted); region == nil && err == nil { // unless another caller had the same miss
			region, err = c.register(buffer, wanted)
		}
		return err
	})
	return region, err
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
	e.unlink()
	return &e.region, nil
}

// register adds an entry that has one user. The lock changing is held.
func (c *Cache) register(buffer []byte, wanted span) (*Region, error) {
	e := &entry{span: wanted, cost: cost{pageBytes: pageBytesOf(wanted.Range)}, cache: c, users: 1}
	e.region.adapter, e.region.cached = c.adapter, e
	if err := e.region.register(buffer, wanted.flags); err != nil {
		return nil, err
	}
	e.block = e.region.block
	e.block.AddEvictor(e)

	var mayKeep bool
	if addrspace.OnHeap(buffer) {
		e.allocation, mayKeep = addrspace.AllocationOf(buffer)
		mayKeep = mayKeep && !e.allocation.HasPointers // What those keep alive cannot be counted.
	} else {
		mayKeep = e.block != nil || c.config.KeepForeignMemory
	}
	c.add(e, mayKeep && e.flags&remoteRights == 0, c.budget.currentPinLimit())
	// Failing to evict another region must not fail this registration.
	if err := c.shrink(); err != nil {
		c.adapter.Log.Warn("cannot evict from a registration cache", "error", err)
	}
	return &e.region, nil
}

func (c *Cache) add(e *entry, mayKeep bool, pinLimit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.budget.pinLimit = pinLimit
	if e.isKept = mayKeep && c.budget.couldHold(e.cost); e.isKept {
		c.budget.add(e.cost)
	} else {
		c.stats.Bytes += e.pageBytes
	}
	c.index.add(e)
	c.stats.Misses++
	c.stats.Regions++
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
	return c.shrink()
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
	if hasWindows := e.region.bindings.count.Load() > 0; hasWindows || !e.isKept || !c.index.serves(e) {
		c.condemn(e)
		return true, nil
	}
	c.idle.moveToBack(e)
	return c.budget.isExceeded(), nil
}

// condemn stops serving e. If it is not in use, the next shrink evicts it. The lock mu is held.
func (c *Cache) condemn(e *entry) {
	c.index.stopServing(e)
	if e.users == 0 {
		c.idle.moveToFront(e)
	}
}

// shrink evicts idle entries: those that are not served any more, and then the oldest
// while the budget is exceeded. The lock changing is held.
func (c *Cache) shrink() error {
	return c.evictWhile(func(e *entry) bool { return !c.index.serves(e) || c.budget.isExceeded() })
}

func always(*entry) bool { return true }

// evictWhile evicts the first idle entry for as long as mustGo, which runs under mu,
// selects it. The lock changing is held.
func (c *Cache) evictWhile(mustGo func(*entry) bool) error {
	var errs []error
	for e := c.forgetFirst(mustGo); e != nil; e = c.forgetFirst(mustGo) {
		errs = append(errs, e.region.tearDown())
		e.block.RemoveEvictor(e) // Until now a Free must find e, and wait for the lock changing.
	}
	return errors.Join(errs...)
}

// forgetFirst returns an entry that the caller must deregister, or nil.
func (c *Cache) forgetFirst(mustGo func(*entry) bool) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.idle.front()
	if e == nil || !mustGo(e) {
		return nil
	}
	c.index.remove(e)
	e.unlink()
	if e.isKept {
		c.budget.remove(e.cost)
	} else {
		c.stats.Bytes -= e.pageBytes
	}
	c.stats.Regions--
	c.stats.Evictions++
	return e
}

// Evict implements sharedmem.Evictor.
func (e *entry) Evict() {
	c := e.cache
	c.changing.Lock()
	defer c.changing.Unlock()
	c.mu.Lock()
	if c.index.serves(e) {
		c.condemn(e)
	}
	c.mu.Unlock()
	_ = c.shrink() // Free reports a block that is still registered.
}

// Evict evicts the entries that overlap buffer.
func (c *Cache) Evict(buffer []byte) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.mu.Lock()
	busy := 0
	for _, e := range c.index.all.Overlapping(interval.Of(buffer)) {
		c.condemn(e)
		if e.users > 0 {
			busy++
		}
	}
	c.mu.Unlock()
	if err := c.shrink(); err != nil || busy == 0 {
		return err
	}
	return fault.New(nd.DeviceBusy, "regions that overlap the buffer are in use (%d); Release them before the memory goes", busy)
}

// Reclaim implements device.Reclaimer.
func (c *Cache) Reclaim() {
	c.changing.Lock()
	defer c.changing.Unlock()
	_ = c.evictWhile(always) // The caller reports that there is still no room.
}

// Failed implements device.Child. A cache has no waiters.
func (c *Cache) Failed(error) {}

// Close deregisters every region.
func (c *Cache) Close() error {
	return c.closer.Do(c.adapter, c, func() error {
		device.RemoveReclaimer(c)
		c.changing.Lock()
		defer c.changing.Unlock()
		c.mu.Lock()
		c.closed = true
		for _, e := range c.index.all.Overlapping(interval.Range{End: math.MaxUint64}) {
			c.idle.moveToBack(e)
		}
		c.mu.Unlock()
		return c.evictWhile(always)
	})
}
