//go:build unix

package ndnet

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/mr"
)

// discardPages gives the whole pages of memory back to the system now. Garbage
// would wait for a collection, which an idle process starts only after minutes.
func discardPages(memory []byte) {
	page := uint64(os.Getpagesize())
	memory = memory[-mr.Address(memory)%page:]
	_ = unix.Madvise(memory[:uint64(len(memory))/page*page], unix.MADV_DONTNEED) // at worst they do wait
}
