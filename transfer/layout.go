package transfer

import (
	"context"
	"iter"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	// Up to smallCallSize, copying is faster than finding or making a registration.
	smallCallSize = 32 << 10
	// pinSize cuts allocations into the parts that a card registers, so that it pins little more
	// than is used, and a context's end is soon noticed.
	pinSize = 2 << 20

	noExtent = -1
)

// A layout is a call's blocks, and the registrations of their memory. What has none
// is staged: copied through the link's own memory.
type layout struct {
	pieces  []piece
	extents []extent
	byEnd   map[uint64]int32 // finds an extent by its end address
	domains []*domain
	regions []*mr.MemoryRegion // for each domain, that of each extent or nil
}

// A piece is contiguous in the caller's memory and in the segment, and lies in one extent.
// Adjacent blocks are merged into one, and a block that crosses extents is split.
type piece struct {
	Block
	extent int32
}

// An extent is memory that is registered as one: the allocation around some blocks, or a part of it.
type extent struct {
	memory         []byte
	kind           memoryKind
	allocationSize int
	used           int // by this call
}

type memoryKind uint8

const (
	heapMemory    memoryKind = iota
	allocMemory              // from mr.Alloc
	foreignMemory            // which may be unmapped after the call, so no cache keeps it
)

// A span is a run of a call's bytes. It starts at an offset in a piece.
type span struct{ piece, offset, size int }

func (y *layout) stage(blocks []Block) {
	for _, b := range blocks {
		if len(b.Buffer) > 0 {
			y.pieces = append(y.pieces, piece{b, noExtent})
		}
	}
}

// register takes the blocks, and registers the extents that are worth it, until ctx ends.
func (y *layout) register(ctx context.Context, domains []*domain, isWrite bool, blocks []Block) {
	y.divide(blocks, slices.ContainsFunc(domains, func(d *domain) bool { return d.pins && !d.stagesAll }))
	y.domains = domains
	for _, d := range domains {
		for i := range y.extents {
			var region *mr.MemoryRegion
			if x := &y.extents[i]; x.isWorthRegistering(d) && ctx.Err() == nil {
				flags := nd.MRAllowLocalWrite
				if isWrite && x.kind == foreignMemory {
					flags = 0
				}
				region, _ = d.cacheFor(x.kind).Acquire(x.memory, flags) // Staging works without, as when locked memory runs out.
			}
			y.regions = append(y.regions, region)
		}
	}
}

func (x *extent) isWorthRegistering(d *domain) bool {
	isKept := x.kind == allocMemory || x.kind == heapMemory && x.allocationSize <= d.heapLimit
	return !d.stagesAll && x.used > smallCallSize && (isKept || !d.pins)
}

// divide makes the pieces and extents.
func (y *layout) divide(blocks []Block, pins bool) {
	index, start, end := int32(noExtent), uint64(0), uint64(0) // of the last piece's extent
	var nextAddress uint64                                     // and where that piece ends
	var nextOffset int64
	y.pieces = slices.Grow(y.pieces, len(blocks))
	for _, b := range blocks {
		for len(b.Buffer) > 0 {
			address := mr.Address(b.Buffer)
			if address < start || address >= end {
				index, start, end = y.extentAround(b.Buffer, pins)
				nextAddress = 0
			}
			size := int(min(uint64(len(b.Buffer)), end-address))
			if address == nextAddress && b.Offset == nextOffset && index != noExtent {
				last := &y.pieces[len(y.pieces)-1]
				last.Buffer = y.extents[index].memory[address-start-uint64(len(last.Buffer)) : address-start+uint64(size)]
			} else {
				y.pieces = append(y.pieces, piece{Block{b.Offset, b.Buffer[:size]}, index})
			}
			if index != noExtent {
				y.extents[index].used += size
			}
			b.Offset, b.Buffer = b.Offset+int64(size), b.Buffer[size:]
			nextAddress, nextOffset = address+uint64(size), b.Offset
		}
	}
}

// extentAround returns the extent in which buffer starts, and its addresses. Of foreign memory it
// knows only what the slices show, so that extent grows downwards with each block.
func (y *layout) extentAround(buffer []byte, pins bool) (index int32, start, end uint64) {
	x := extent{memory: buffer[:cap(buffer)], kind: foreignMemory}
	if a, ok := addrspace.AllocationOf(buffer); ok && !a.HasPointers {
		x = extent{memory: a.Bytes(buffer), kind: heapMemory, allocationSize: a.Size}
	} else if all := sharedmem.Enclosing(buffer); all != nil {
		x = extent{memory: all, kind: allocMemory}
	}
	start = mr.Address(x.memory)
	if end = start + uint64(len(x.memory)); len(x.memory) <= smallCallSize {
		return noExtent, start, end
	}
	if part := mr.Address(buffer) &^ (pinSize - 1); pins && x.kind != foreignMemory {
		end = min(end, part+pinSize)
		x.memory = x.memory[max(start, part)-start : end-start]
	}
	index, isKnown := y.byEnd[end]
	if !isKnown {
		if index = int32(len(y.extents)); y.byEnd == nil {
			y.byEnd = map[uint64]int32{}
		}
		y.byEnd[end], y.extents = index, append(y.extents, x)
	} else if known := &y.extents[index]; len(x.memory) > len(known.memory) {
		known.memory = x.memory
	}
	return index, end - uint64(len(y.extents[index].memory)), end
}

// regionsOn returns the region of each extent, or none if d is new since the call began.
func (y *layout) regionsOn(d *domain) []*mr.MemoryRegion {
	if i := slices.Index(y.domains, d); i >= 0 {
		return y.regions[i*len(y.extents):][:len(y.extents)]
	}
	return nil
}

// regionAmong returns nil for a piece that is staged.
func (p *piece) regionAmong(regions []*mr.MemoryRegion) *mr.MemoryRegion {
	if uint(p.extent) < uint(len(regions)) {
		return regions[p.extent]
	}
	return nil
}

// parts yields each piece of s, with what of it is in s.
func (y *layout) parts(s span) iter.Seq2[*piece, Block] {
	return func(yield func(*piece, Block) bool) {
		for ; s.size > 0; s.piece, s.offset = s.piece+1, 0 {
			p := &y.pieces[s.piece]
			part := p.Buffer[s.offset:min(len(p.Buffer), s.offset+s.size)]
			if s.size -= len(part); !yield(p, Block{p.Offset + int64(s.offset), part}) {
				return
			}
		}
	}
}

// release lets go of the caller's memory, and leaves y ready for another call.
func (y *layout) release() {
	for i, region := range y.regions {
		if region != nil {
			_ = y.domains[i/len(y.extents)].cacheFor(y.extents[i%len(y.extents)].kind).Release(region) // It fails only with its device.
		}
	}
	if len(y.extents) > 0 {
		for i := range y.extents {
			delete(y.byEnd, mr.Address(y.extents[i].memory)+uint64(len(y.extents[i].memory)))
		}
		clear(y.extents)
		clear(y.regions)
	}
	clear(y.pieces)
	y.pieces, y.extents, y.regions, y.domains = y.pieces[:0], y.extents[:0], y.regions[:0], nil
}
