package shm

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
)

// A mapping is the shared memory of one connection.
type mapping struct {
	start   unsafe.Pointer
	version version
}

func (v version) areaSize() int {
	if v == 1 {
		return int(unsafe.Sizeof(slotArea{}))
	}
	return int(unsafe.Sizeof(area{}))
}

// vacant holds, by version, the addresses of mappings whose connections have ended.
// A poller may still glance at one, since it takes no lock for that, so they are
// never unmapped: they read as zeros, hold no memory, and are used again.
var vacant struct {
	sync.Mutex
	starts [newestVersion + 1][]unsafe.Pointer
}

// mapArea maps a connection's file, which it checks first.
func mapArea(fd int, v version) (mapping, error) {
	size := v.areaSize()
	if !sharedmem.IsSafeToMap(fd, size) {
		return mapping{}, fault.New(nd.ConnectionRefused, "the peer's shared memory is not a sealed file of %d bytes", size)
	}
	vacant.Lock()
	defer vacant.Unlock()
	var start unsafe.Pointer
	flags, left := unix.MAP_SHARED, vacant.starts[v]
	if last := len(left) - 1; last >= 0 {
		start, flags, left = left[last], flags|unix.MAP_FIXED, left[:last]
	}
	start, err := unix.MmapPtr(fd, 0, start, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return mapping{}, fault.System(err, "cannot map the connection's shared memory (see vm.max_map_count)")
	}
	vacant.starts[v] = left
	return mapping{start, v}, nil
}

func (m mapping) vacate() {
	// If this fails the file stays mapped, until the next connection replaces it.
	_, _ = unix.MmapPtr(-1, 0, m.start, uintptr(m.version.areaSize()), unix.PROT_READ,
		unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE|unix.MAP_FIXED)
	vacant.Lock()
	defer vacant.Unlock()
	vacant.starts[m.version] = append(vacant.starts[m.version], m.start)
}
