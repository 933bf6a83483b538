package sharedmem

import (
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A block works without a file, but cannot be lent then. A file costs a descriptor and a
// mapping, and the kernel gives no warning before either runs out. So blocks use only a small
// share of both.
const (
	descriptorShare = 16      // one in so many of RLIMIT_NOFILE
	maxBlockFiles   = 8192    // an eighth of the usual vm.max_map_count
	smallBlock      = 1 << 20 // smaller blocks leave half of the share to the others, which gain more
)

var noFile obstacle = "Alloc had no descriptor to spare, since it takes at most a sixteenth of ulimit -n, up to 8192; " +
	"allocate fewer and larger buffers, or raise the limit"

var blockFiles atomic.Int64

// openBlockFile returns a file for a block of size bytes, if the process can spare one.
func openBlockFile(size int) (fd int, err error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return -1, err
	}
	share := int64(min(limit.Cur/descriptorShare, maxBlockFiles))
	if size < smallBlock {
		share /= 2
	}
	if blockFiles.Add(1) > share {
		err = unix.EMFILE
	} else {
		fd, err = NewFile("netdirect-alloc", size)
	}
	if err != nil {
		blockFiles.Add(-1)
		return -1, err
	}
	// A new descriptor is the lowest free one, so a high one shows that few are left.
	if uint64(fd) >= limit.Cur-limit.Cur/4 {
		closeBlockFile(fd)
		return -1, unix.EMFILE
	}
	return fd, nil
}

func closeBlockFile(fd int) {
	_ = unix.Close(fd)
	blockFiles.Add(-1)
}
