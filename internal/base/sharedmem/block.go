// Package sharedmem is the registry of memory that mr.Alloc hands out: off the
// Go heap and, on Linux, fit to be mapped by another process.
package sharedmem

import (
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/interval"
	"github.com/netdirect-go/netdirect/nd"
)

// A Block is one allocation.
type Block struct {
	data    []byte                // what Alloc returned
	node    interval.Node[*Block] // guarded by registry, as are regions and cached
	regions int
	cached  map[Evictor]struct{}

	lending sync.Mutex
	mapping mapping
	loans   map[Loan]struct{}
	// obstacle is why the block cannot be lent, or nil. It changes under lending.
	obstacle atomic.Pointer[obstacle]
	logged   atomic.Bool // by LogIfNotLendable
}

var registry struct {
	sync.Mutex
	blocks interval.Tree[*Block]
}

// containing returns the block that holds buffer, or nil. The registry's lock is held.
func containing(buffer []byte) *Block {
	if node := registry.blocks.Containing(interval.Of(buffer)); node != nil {
		return node.Value
	}
	return nil
}

// lookUp is containing, for a caller without the lock.
func lookUp(buffer []byte) *Block {
	registry.Lock()
	defer registry.Unlock()
	return containing(buffer)
}

// Enclosing returns all of the allocation that holds buffer, or nil if that is not from Alloc.
func Enclosing(buffer []byte) []byte {
	if b := lookUp(buffer); b != nil {
		return b.data
	}
	return nil
}

// startingAt returns the block that starts at address, or nil. The registry's lock is held.
func startingAt(address uint64) *Block {
	if node := registry.blocks.Containing(interval.Range{Start: address, End: address + 1}); node != nil && node.Start == address {
		return node.Value
	}
	return nil
}

// Alloc returns size zeroed bytes that start on a page.
func Alloc(size int) ([]byte, error) {
	b := new(Block)
	data, err := b.mapping.create(size)
	if err != nil {
		return nil, fault.Wrap(err, nd.NoMemory, "cannot map %d bytes", size)
	}
	b.data = data[:size:size]
	if _, ok := b.mapping.file(); !ok {
		b.obstacle.Store(&noFile)
	}
	registry.Lock()
	defer registry.Unlock()
	b.node.Range, b.node.Value = interval.Of(b.data), b
	registry.blocks.Add(&b.node)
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
	b := startingAt(address)
	if b == nil {
		return nil, fault.New(nd.InvalidParameter, "the buffer at %#x is not the start of one from Alloc, or was freed already", address)
	}
	if b.regions > 0 {
		return nil, fault.New(nd.DeviceBusy, "the buffer is still registered (regions: %d); call Deregister first, or Release if a cache gave the region", b.regions)
	}
	registry.blocks.Remove(&b.node)
	return b, nil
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
