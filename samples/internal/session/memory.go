package session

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
func (s *Session) Register(size int, flags nd.MRFlags) (Memory, error) {
	buffer, err := s.allocate(size)
	if err != nil {
		return Memory{}, err
	}
	for i := 0; i < size; i += os.Getpagesize() {
		buffer[i] = 0 // takes the page fault now, before any clock runs
	}
	region, err := s.Adapter.Register(buffer, flags)
	s.onClose(region.Close)
	return Memory{buffer, region}, err
}

func (s *Session) allocate(size int) ([]byte, error) {
	if !s.config.Alloc {
		return make([]byte, size), nil
	}
	buffer, err := mr.Alloc(size)
	if err == nil {
		s.onClose(func() error { return mr.Free(buffer) })
	}
	return buffer, err
}

// SGEs describes size bytes at an offset with at most n SGEs, as if they were
// some headers and a payload.
func (m Memory) SGEs(offset, size, n int) []nd.SGE {
	var sges []nd.SGE
	rest := m.Bytes[offset : offset+size]
	for len(sges) < n-1 && len(rest) > HeaderSize {
		sges = append(sges, m.region.SGE(rest[:HeaderSize]))
		rest = rest[HeaderSize:]
	}
	return append(sges, m.region.SGE(rest))
}

// Slots describes count messages that lie side by side, each as SGEs does.
func (m Memory) Slots(count, size, n int) [][]nd.SGE {
	slots := make([][]nd.SGE, count)
	for i := range slots {
		slots[i] = m.SGEs(i*size, size, n)
	}
	return slots
}
