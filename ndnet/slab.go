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
	region *mr.MemoryRegion // may be nil
	lent   int
	unused bool // it has left the pool
}

// newSlab registers the memory with a, unless that is nil.
func newSlab(a *adapter.Adapter, size int) (_ *slab, err error) {
	s := &slab{memory: make([]byte, size)}
	if a != nil {
		if s.region, err = a.Register(s.memory, nd.MRAllowLocalWrite); err != nil {
			return nil, err
		}
	}
	counters.registeredBytes.Add(int64(size))
	return s, nil
}

func freeSlabs(slabs []*slab) {
	for _, s := range slabs {
		s.region.Close() // fails only if the device is gone, and frees it even so
		counters.registeredBytes.Add(-int64(len(s.memory)))
		discardPages(s.memory)
	}
}
