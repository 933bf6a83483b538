// Package sharedmem is the registry of memory that mr.Alloc hands out: off the
// Go heap and, on Linux, fit to be mapped by another process.
package sharedmem

import (
	"cmp"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// A Block is one allocation.
type Block struct {
	data    []byte // what Alloc returned
	regions int    // guarded by registry, as is cached
	cached  map[Evictor]struct{}

	lending sync.Mutex
	mapping mapping
	loans   map[Loan]struct{}
	pinned  bool
}

var registry struct {
	sync.Mutex
	blocks []*Block // by address
}

// find returns where a block that starts at address is or would go.
func find(address uint64) (index int, found bool) {
	return slices.BinarySearchFunc(registry.blocks, address, func(b *Block, address uint64) int {
		return cmp.Compare(cpu.Address(b.data), address)
	})
}

// Alloc returns size zeroed bytes that start on a page.
func Alloc(size int) ([]byte, error) {
	b := new(Block)
	data, err := b.mapping.create(size)
	if err != nil {
		return nil, fault.Wrap(err, nd.NoMemory, "cannot map %d bytes", size)
	}
	b.data = data[:size:size]
	registry.Lock()
	defer registry.Unlock()
	i, _ := find(cpu.Address(b.data))
	registry.blocks = slices.Insert(registry.blocks, i, b)
	return b.data, nil
}

// Free unmaps the block that starts where buffer does.
func Free(buffer []byte) error {
	for _, cached := range evictors(cpu.Address(buffer)) {
		cached.Evict()
	}
	b, err := unlist(cpu.Address(buffer))
	if err != nil {
		return err
	}
	// This takes time for each page in use, which other blocks' users need not wait for.
	if err := b.mapping.destroy(); err != nil {
		return fault.Wrap(err, nd.InternalError, "cannot unmap %d bytes", len(b.data))
	}
	return nil
}

func unlist(address uint64) (*Block, error) {
	registry.Lock()
	defer registry.Unlock()
	i, found := find(address)
	if !found {
		return nil, fault.New(nd.InvalidParameter, "the buffer at %#x is not the start of one from Alloc, or was freed already", address)
	}
	b := registry.blocks[i]
	if b.regions > 0 {
		return nil, fault.New(nd.DeviceBusy, "the buffer is still registered (regions: %d); call Deregister first, or Release if a cache gave the region", b.regions)
	}
	registry.blocks = slices.Delete(registry.blocks, i, i+1)
	return b, nil
}

// containing returns the block that holds buffer, or nil. The registry's lock is held.
func containing(buffer []byte) *Block {
	i, found := find(cpu.Address(buffer))
	if !found {
		i--
	}
	if i < 0 || !cpu.Contains(registry.blocks[i].data, buffer) {
		return nil
	}
	return registry.blocks[i]
}

// Retain keeps the block that holds buffer from being freed until Release. It
// returns nil for other memory.
func Retain(buffer []byte) *Block {
	registry.Lock()
	defer registry.Unlock()
	b := containing(buffer)
	if b != nil {
		b.regions++
	}
	return b
}

// Release undoes a Retain, also one that returned nil.
func (b *Block) Release() {
	if b != nil {
		registry.Lock()
		defer registry.Unlock()
		b.regions--
	}
}
