package ndnet

import (
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	minOrder order = 10
	maxOrder order = 16

	slabPayload = 256 << 10
	cacheLine   = 64
)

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
	region *mr.MemoryRegion
	lent   int
}

// A pool lends registered buffers to the connections of one adapter. No peer has
// any right to them. The adapter's Close deregisters what is left.
type pool struct {
	adapter *adapter.Adapter
	limit   int

	mu   sync.Mutex
	free [maxOrder + 1][]*buffer // stacks, so that the next is still in the cache
	// The orders whose registration has failed. Trying costs a system call, so it
	// waits until a connection has closed.
	exhausted [maxOrder + 1]bool
}

// get returns a buffer of the order or, if memory is short, of a lower one.
func (p *pool) get(o order) (*buffer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; len(p.free[o]) == 0; o-- {
		if o > minOrder && p.exhausted[o] {
			continue
		}
		err := p.grow(o)
		if p.exhausted[o] = err != nil; err == nil {
			break
		} else if o == minOrder {
			return nil, err
		}
	}
	last := len(p.free[o]) - 1
	b := p.free[o][last]
	p.free[o][last], p.free[o] = nil, p.free[o][:last]
	b.slab.lent++
	return b, nil
}

func (p *pool) grow(o order) error {
	region, err := p.adapter.CreateMemoryRegion()
	if err != nil {
		return err
	}
	// Each header ends a cache line, so that the payload is aligned for copying.
	stride, count := cacheLine+o.size(), max(slabPayload>>o, 1)
	memory := make([]byte, stride*count)
	if err := region.Register(memory, nd.MRAllowLocalWrite); err != nil {
		region.Close()
		return err
	}
	s, token := &slab{region: region}, region.GetLocalToken()
	for piece := range slices.Chunk(memory, stride) {
		p.free[o] = append(p.free[o], &buffer{bytes: piece[cacheLine-headerSize:], token: token, order: o, slab: s})
	}
	return nil
}

// put takes back a buffer, which may be nil or unregistered.
func (p *pool) put(b *buffer) {
	if b == nil || b.slab == nil {
		return
	}
	p.mu.Lock()
	b.next = nil
	b.slab.lent--
	p.free[b.order] = append(p.free[b.order], b)
	p.mu.Unlock()
}

// trim releases unused slabs, but for a few that the next connection would need.
func (p *pool) trim() {
	const spareSlabs = 4
	var unused []*mr.MemoryRegion
	p.mu.Lock()
	clear(p.exhausted[:])
	for o, free := range p.free {
		surplus := len(free)<<o/slabPayload - spareSlabs
		if surplus <= 0 {
			continue
		}
		p.free[o] = slices.DeleteFunc(free, func(b *buffer) bool {
			if s := b.slab; s.lent == 0 && s.region != nil && surplus > 0 {
				unused, s.region = append(unused, s.region), nil
				surplus--
			}
			return b.slab.region == nil
		})
	}
	p.mu.Unlock()
	for _, region := range unused {
		region.Close()
	}
}
