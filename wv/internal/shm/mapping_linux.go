package shm

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
)

const areaSize = int(unsafe.Sizeof(area{}))

// vacant holds the addresses of mappings whose connections have ended.
// A poller may still glance at one, since it takes no lock for that, so they are
// never unmapped: they read as zeros, hold no memory, and are used again.
var vacant struct {
	sync.Mutex
	starts []unsafe.Pointer
}

// mapArea maps a connection's file, which it checks first.
func mapArea(fd int) (*area, error) {
	if !sharedmem.IsSafeToMap(fd, areaSize) {
		return nil, fault.New(nd.ConnectionRefused, "the peer's shared memory is not a sealed file of %d bytes", areaSize)
	}
	vacant.Lock()
	defer vacant.Unlock()
	var start unsafe.Pointer
	flags, left := unix.MAP_SHARED, vacant.starts
	if last := len(left) - 1; last >= 0 {
		start, flags, left = left[last], flags|unix.MAP_FIXED, left[:last]
	}
	start, err := unix.MmapPtr(fd, 0, start, uintptr(areaSize), unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return nil, fault.System(err, "cannot map the connection's shared memory (see vm.max_map_count)")
	}
	vacant.starts = left
	return (*area)(start), nil
}

func (a *area) vacate() {
	// If this fails the file stays mapped, until the next connection replaces it.
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(a), uintptr(areaSize), unix.PROT_READ,
		unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE|unix.MAP_FIXED)
	vacant.Lock()
	defer vacant.Unlock()
	vacant.starts = append(vacant.starts, unsafe.Pointer(a))
}

// mapDoorbell returns nil if it cannot.
func mapDoorbell(fd int) *doorbell {
	start, err := unix.MmapPtr(fd, 0, nil, uintptr(doorbellSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	return (*doorbell)(start)
}

func (d *doorbell) unmap() { _ = unix.MunmapPtr(unsafe.Pointer(d), uintptr(doorbellSize)) }
