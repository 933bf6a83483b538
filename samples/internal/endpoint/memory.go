package endpoint

import (
	"os"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

// HeaderSize is the length of every SGE of a message but its last.
const HeaderSize = 40

// Memory is a registered buffer.
type Memory struct {
	Bytes  []byte
	region *mr.MemoryRegion
}

// Register allocates and registers memory, which Close releases.
func (e *Endpoint) Register(size int, flags nd.MRFlags) (Memory, error) {
	buffer, err := e.allocate(size)
	if err != nil {
		return Memory{}, err
	}
	for i := 0; i < size; i += os.Getpagesize() {
		buffer[i] = 0 // takes the page fault now, before any clock runs
	}
	region, err := e.Adapter.CreateMemoryRegion()
	if err != nil {
		return Memory{}, err
	}
	e.onClose(region.Close)
	return Memory{buffer, region}, region.Register(buffer, flags)
}

func (e *Endpoint) allocate(size int) ([]byte, error) {
	if !e.config.Alloc {
		return make([]byte, size), nil
	}
	buffer, err := mr.Alloc(size)
	if err == nil {
		e.onClose(func() error { return mr.Free(buffer) })
	}
	return buffer, err
}

// SGEs describes size bytes at an offset with at most n SGEs, as if they were
// some headers and a payload.
func (m Memory) SGEs(offset, size, n int) []nd.SGE {
	var sges []nd.SGE
	rest, token := m.Bytes[offset:offset+size], m.region.GetLocalToken()
	for len(sges) < n-1 && len(rest) > HeaderSize {
		sges = append(sges, nd.SGE{Buffer: rest[:HeaderSize], MemoryRegionToken: token})
		rest = rest[HeaderSize:]
	}
	return append(sges, nd.SGE{Buffer: rest, MemoryRegionToken: token})
}

// Slots describes count messages that lie side by side, each as SGEs does.
func (m Memory) Slots(count, size, n int) [][]nd.SGE {
	slots := make([][]nd.SGE, count)
	for i := range slots {
		slots[i] = m.SGEs(i*size, size, n)
	}
	return slots
}
