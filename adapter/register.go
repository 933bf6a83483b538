package adapter

import (
	"cmp"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

const defaultCacheLimit = 256 << 20

// Register returns a new region that holds buffer: it is CreateMemoryRegion and
// then [mr.MemoryRegion.Register]. After a failure there is nothing to close.
func (a *Adapter) Register(buffer []byte, flags nd.MRFlags) (*mr.MemoryRegion, error) {
	region, err := a.CreateMemoryRegion()
	if err != nil {
		return nil, fault.In("Register", err)
	}
	if err := region.Register(buffer, flags); err != nil {
		_ = region.Close() // An empty region has nothing to fail at.
		return nil, err
	}
	return region, nil
}

// CreateRegistrationCache creates an empty cache of registrations.
func (a *Adapter) CreateRegistrationCache(config mr.CacheConfig) (*mr.Cache, error) {
	const op = "CreateRegistrationCache"
	if a.isMissing() {
		return nil, fault.Missing(op, "adapter")
	}
	if config.Limit < 0 {
		return nil, fault.In(op, fault.New(nd.InvalidParameter, "Limit is %d, below the minimum of 0", config.Limit))
	}
	config.Limit = cmp.Or(config.Limit, defaultCacheLimit)
	created, err := memory.NewCache(a.inner, memory.CacheConfig(config))
	return (*mr.Cache)(created), fault.In(op, err)
}
