package soft

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// isReadOnly reports whether buffer starts in memory that a write would crash
// on, such as a string or a file mapped for reading. A card's driver refuses
// that; looking at every page would cost as much as pinning them.
func isReadOnly(buffer []byte) bool { return canPrefault() && prefault(buffer) == unix.EINVAL }

// Before Linux 5.14, EINVAL is the answer for any memory.
var canPrefault = sync.OnceValue(func() bool { return prefault(knownWritable[:]) == 0 })

var knownWritable [1]byte

// prefault readies the first page for a write, without changing it.
func prefault(buffer []byte) unix.Errno {
	page := uintptr(cpu.Address(buffer)) &^ uintptr(os.Getpagesize()-1)
	_, _, errno := unix.Syscall(unix.SYS_MADVISE, page, 1, unix.MADV_POPULATE_WRITE)
	return errno
}
