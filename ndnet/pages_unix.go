//go:build unix

package ndnet

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
)

// allocatePages stays off the Go heap, where freed memory would wait for a
// collection that an idle process does not start. mr.Alloc would cost a descriptor.
func allocatePages(size int) ([]byte, error) {
	pages, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, &nd.Error{Status: nd.NoMemory, Detail: fmt.Sprintf("cannot map %d bytes for buffers", size), Err: err}
	}
	return pages, nil
}

func freePages(pages []byte) { _ = unix.Munmap(pages) } // at worst they stay
