package sharedmem

import (
	"maps"
	"slices"
)

// An Evictor is a cached registration, which must not keep its block from being freed.
type Evictor interface {
	// Evict returns once the block is released, unless the registration is in use.
	// No lock of this package is held.
	Evict()
}

// AddEvictor has Free call e first. The caller has retained b, which may be nil.
func (b *Block) AddEvictor(e Evictor) {
	if b == nil {
		return
	}
	registry.Lock()
	defer registry.Unlock()
	if b.cached == nil {
		b.cached = map[Evictor]struct{}{}
	}
	b.cached[e] = struct{}{}
}

// RemoveEvictor undoes an AddEvictor.
func (b *Block) RemoveEvictor(e Evictor) {
	if b != nil {
		registry.Lock()
		defer registry.Unlock()
		delete(b.cached, e)
	}
}

// evictors returns those of the block that starts at address.
func evictors(address uint64) []Evictor {
	registry.Lock()
	defer registry.Unlock()
	if b := startingAt(address); b != nil {
		return slices.Collect(maps.Keys(b.cached))
	}
	return nil
}
