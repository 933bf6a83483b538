package sharedmem

import (
	"math"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// HugePageSize is what one page of page-table entries maps: 2 MiB with pages of 4 KiB.
var HugePageSize = pageSize * pageSize / 8

// UseHugePages turns the whole huge pages within a part of a block into such, as
// far as the kernel can; it needs Linux 6.1. That commits them, so it is for memory
// that a device is about to pin. Advice alone would do nothing for a shared file,
// unless the host is set up for that.
func UseHugePages(buffer []byte) {
	whole := buffer[min(toHugePage(buffer), len(buffer)):]
	for ; len(whole) >= HugePageSize; whole = whole[HugePageSize:] {
		// The kernel leaves out a huge page of which no part exists.
		if unix.Madvise(whole[:pageSize], unix.MADV_POPULATE_WRITE) != nil || unix.Madvise(whole[:HugePageSize], unix.MADV_COLLAPSE) != nil {
			return // It has none to spare, or a device holds these pages already.
		}
	}
}

// toHugePage returns the offset of the first boundary between huge pages.
func toHugePage(buffer []byte) int { return int(-cpu.Address(buffer) % uint64(HugePageSize)) }

// mapAligned maps private memory, which starts on a huge page if it could hold one.
func mapAligned(size int) ([]byte, error) {
	slack := 0
	if size >= HugePageSize && size < math.MaxInt-HugePageSize {
		slack = HugePageSize - pageSize
	}
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(size+slack), readWrite, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	all := unsafe.Slice((*byte)(start), Extent{0, size + slack}.wholePages().End)
	if slack == 0 {
		return all[:size:size], nil
	}
	kept := Extent{toHugePage(all), toHugePage(all) + size}.wholePages()
	_, _ = unmap(all[:kept.Start]), unmap(all[kept.End:]) // either may be empty
	return all[kept.Start:][:size:size], nil
}

func unmap(pages []byte) error {
	return unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(pages)), uintptr(len(pages)))
}
