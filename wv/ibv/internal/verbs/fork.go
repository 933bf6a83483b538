//go:build linux

package verbs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A ForkGuard is a range that libibverbs keeps from child processes. The zero value is none.
type ForkGuard struct{ start, size uint64 }

// GuardHugePages reports whether it has removed a reason for Register's EINVAL.
//
// With RDMAV_FORK_SAFE, the library keeps a region's pages from children, and takes
// them for small ones unless it is told to read /proc for each. The kernel refuses
// that for a part of a huge page. If all of it is kept already, the library only counts.
func GuardHugePages(buffer []byte) (_ ForkGuard, isGuarded bool) {
	const largest = 16 << 30
	smallest := uint64(unix.Getpagesize())
	for page := smallest; page <= largest; page *= 2 {
		start, end := Address(buffer)&^(page-1), (Address(buffer)+uint64(len(buffer))+page-1)&^(page-1)
		guard := ForkGuard{start, end - start}
		switch err := ibv.dontFork.try(guard.start, guard.size); {
		case err == nil && page > smallest:
			return guard, true
		case err == nil:
			guard.Release()
			return ForkGuard{}, false
		case !errors.Is(err, unix.EINVAL):
			return ForkGuard{}, false
		}
	}
	return ForkGuard{}, false
}

// Release follows the region's Destroy.
func (g ForkGuard) Release() {
	if g.size > 0 {
		_ = ibv.doFork.try(g.start, g.size) // fails only if the pages are unmapped
	}
}
