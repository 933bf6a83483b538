package shm

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
)

// Offers cost a peer nothing, and the Go runtime ends a process that is out of mappings
// or addresses. So all loans together get only a share of each.
const (
	maxMappedLoans    = 4096 // of the 65,530 that vm.max_map_count allows by default
	maxMappedBytes    = 1 << 40
	addressSpaceShare = 8
)

var mappedLoans struct {
	sync.Mutex
	count int
	bytes uint64
}

func reserveMapping(size uint64) bool {
	space := unix.Rlimit{Cur: math.MaxUint64}
	_ = unix.Getrlimit(unix.RLIMIT_AS, &space) // never fails
	limit := min(maxMappedBytes, min(space.Cur, math.MaxUint)/addressSpaceShare)

	mappedLoans.Lock()
	defer mappedLoans.Unlock()
	if mappedLoans.count == maxMappedLoans || size > limit || mappedLoans.bytes+size > limit {
		return false
	}
	mappedLoans.count++
	mappedLoans.bytes += size
	return true
}

func releaseMapping(size uint64) {
	mappedLoans.Lock()
	defer mappedLoans.Unlock()
	mappedLoans.count--
	mappedLoans.bytes -= size
}

// mapLoan maps a peer's file, and commits none of its pages. It returns nil if the
// file is not safe to map, or there is no room.
func mapLoan(file int, size uint64, writable bool) (memory []byte) {
	if !reserveMapping(size) {
		return nil
	}
	if sharedmem.IsSafeToMap(file, int(size)) {
		memory, _ = unix.Mmap(file, 0, int(size), unix.PROT_NONE, unix.MAP_SHARED)
	}
	if memory == nil {
		releaseMapping(size)
		return nil
	}
	// After mlockall, pages are committed as soon as they allow an access. A core dump
	// commits them too. Where these calls are forbidden, the loan still works.
	_ = unix.Munlock(memory)
	_ = unix.Madvise(memory, unix.MADV_DONTDUMP)
	protection := unix.PROT_READ
	if writable {
		protection |= unix.PROT_WRITE
	}
	if unix.Mprotect(memory, protection) != nil {
		unmapLoan(memory)
		return nil
	}
	return memory
}

func unmapLoan(memory []byte) {
	_ = unix.Munmap(memory)
	releaseMapping(uint64(len(memory)))
}
