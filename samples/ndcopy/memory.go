package main

import (
	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

// A ring is registered memory, cut into equal buffers that are used in turn.
type ring struct {
	region *mr.MemoryRegion
	memory []byte
	size   int
	turn   int
}

func newRing(a *adapter.Adapter, memory []byte, size int, flags nd.MRFlags) (*ring, error) {
	region, err := a.Register(memory, flags)
	if err != nil {
		return nil, err
	}
	return &ring{region: region, memory: memory, size: size}, nil
}

// next returns the least recently used buffer. The caller must know that it is free.
func (r *ring) next() nd.SGE {
	start := r.turn * r.size
	r.turn = (r.turn + 1) % (len(r.memory) / r.size)
	return r.region.SGE(r.memory[start : start+r.size : start+r.size])
}

// close deregisters a ring, which may be nil.
func (r *ring) close() {
	if r != nil {
		r.region.Close()
	}
}
