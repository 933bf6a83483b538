package transfer

import (
	"math"

	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/mr"
)

// A domain is an adapter, and the callers' memory that is registered with it. The engine keeps
// it until Close, so that the registrations outlast links.
type domain struct {
	adapter *listen.Adapter
	// pins says that registering takes time for each page, and pays only if the region is kept.
	pins bool
	// stagesAll says that callers' memory is never registered. An iWARP card lets the peer write to
	// all of a region that a Read lands in, and a silent peer holds up its flush. ND2 does not tell
	// whether an adapter is one.
	stagesAll     bool
	heap, offHeap *mr.Cache
	heapLimit     int
}

// domainOf retains a, unless the engine has it already.
func (e *Engine) domainOf(a *listen.Adapter) (_ *domain, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if d := e.domains[a]; d != nil {
		return d, nil
	}
	d := &domain{
		adapter: a, heapLimit: e.config.CacheLimit,
		pins: listen.DrivesDevices(a.Provider()), stagesAll: a.IsIWARPDevice() || a.Provider() == listen.NDSPI,
	}
	if d.heap, err = a.CreateRegistrationCache(mr.CacheConfig{Limit: d.heapLimit}); err != nil {
		return nil, err
	}
	if d.offHeap, err = a.CreateRegistrationCache(mr.CacheConfig{Limit: math.MaxInt / 2}); err != nil {
		d.heap.Close()
		return nil, err
	}
	a.Retain()
	e.domains[a] = d
	return d, nil
}

func (d *domain) isRemoved() bool {
	_, err := d.adapter.Query()
	return err != nil
}

func (d *domain) dataDepth() int { return min(512, d.adapter.Info.MaxInitiatorQueueDepth) }

func (d *domain) cacheFor(kind memoryKind) *mr.Cache {
	if kind == heapMemory {
		return d.heap
	}
	return d.offHeap
}
