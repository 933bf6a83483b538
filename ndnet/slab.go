package ndnet

import (
	"os"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	minOrder order = 10
	maxOrder order = 16

	// A slab of small buffers serves several connections. Any other holds one
	// connection's Receives, up to slabPayload, so that a few unread bytes keep little.
	smallSlabBuffers = 64
	slabPayload      = 256 << 10
	cacheLine        = 64
)

// stride is the distance between buffers. Each header ends a cache line, so that
// the payload is aligned for copying.
func (o order) stride() int { return cacheLine + o.size() }

func (o order) buffersPerSlab() int {
	if o == minOrder {
		return smallSlabBuffers
	}
	return min(slabPayload>>o, receiveDepth)
}

func (o order) slabSize() int {
	page := os.Getpagesize()
	return (o.stride()*o.buffersPerSlab() + page - 1) / page * page
}

// A buffer holds one message. It belongs to the pool or to one connection.
type buffer struct {
	bytes      []byte // a header, and room for a payload of the order
	token      nd.LocalToken
	order      order
	slab       *slab // nil if the buffer is not registered
	start, end int   // of the unread payload in bytes
	next       *buffer
}

func (b *buffer) header() *[headerSize]byte { return (*[headerSize]byte)(b.bytes) }

// A slab is one registration, cut into buffers of one order.
type slab struct {
	memory []byte
	region *mr.MemoryRegion
	lent   int
	unused bool // it has left the pool
}

func newSlab(a *adapter.Adapter, size int) (*slab, error) {
	region, err := a.CreateMemoryRegion()
	if err != nil {
		return nil, err
	}
	// Memory outside the heap would slow the software providers, which guard against faults in it.
	memory := make([]byte, size)
	if err := region.Register(memory, nd.MRAllowLocalWrite); err != nil {
		region.Close()
		return nil, err
	}
	counters.registeredBytes.Add(int64(size))
	return &slab{memory: memory, region: region}, nil
}

func freeSlabs(slabs []*slab) {
	for _, s := range slabs {
		s.region.Close() // fails only if the device is gone, and frees it even so
		counters.registeredBytes.Add(-int64(len(s.memory)))
		discardPages(s.memory)
	}
}
