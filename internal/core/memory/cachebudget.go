package memory

import (
	"math"
	"os"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/interval"
	"github.com/netdirect-go/netdirect/wv"
)

// A cost is what an entry holds on to.
type cost struct {
	pageBytes  int                  // the size of the pages that it touches
	allocation addrspace.Allocation // what it keeps alive on Go's heap, if anything
}

func pageBytesOf(r interval.Range) int {
	mask := uint64(os.Getpagesize() - 1)
	return int((r.End+mask)&^mask - r.Start&^mask)
}

// A budget counts the entries that a cache keeps against its limits.
type budget struct {
	limit int
	// bytes counts the pages of each entry. The entries of one allocation count at
	// least its size together.
	bytes       int
	allocations map[addrspace.Allocation]int // the pageBytes of each one's entries

	device   wv.PinningDevice // nil unless the device pins
	pinLimit int              // for pinnedByCaches
}

// pinnedByCaches is the locked memory that all caches keep.
var pinnedByCaches atomic.Int64

func newBudget(limit int, device wv.Device) budget {
	pinning, _ := device.(wv.PinningDevice)
	return budget{limit: limit, allocations: map[addrspace.Allocation]int{}, device: pinning}
}

// currentPinLimit returns how much locked memory the caches may keep. It leaves half to the
// program, because a Bind or another library cannot make the caches evict. It makes system
// calls.
func (b *budget) currentPinLimit() int {
	if b.device == nil {
		return math.MaxInt
	}
	return b.device.LockedMemoryLimit() / 2
}

// couldHold reports whether c fits once everything else is gone.
func (b *budget) couldHold(c cost) bool {
	return max(c.pageBytes, c.allocation.Size) <= b.limit && c.pageBytes <= b.pinLimit
}

func (b *budget) isExceeded() bool {
	return b.bytes > b.limit || pinnedByCaches.Load() > int64(b.pinLimit)
}

func (b *budget) add(c cost)    { b.change(c.allocation, c.pageBytes) }
func (b *budget) remove(c cost) { b.change(c.allocation, -c.pageBytes) }

func (b *budget) change(allocation addrspace.Allocation, pageBytes int) {
	if b.device != nil {
		pinnedByCaches.Add(int64(pageBytes))
	}
	before := b.allocations[allocation]
	after := before + pageBytes
	if before > 0 {
		b.bytes -= max(before, allocation.Size)
	}
	if after > 0 {
		b.bytes += max(after, allocation.Size)
		b.allocations[allocation] = after
	} else {
		delete(b.allocations, allocation)
	}
}
