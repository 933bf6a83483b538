//go:build !unix

package ndnet

import "github.com/netdirect-go/netdirect/mr"

// allocatePages stays off the Go heap, where freed memory would wait for a
// collection that an idle process does not start.
func allocatePages(size int) ([]byte, error) { return mr.Alloc(size) }

func freePages(pages []byte) { _ = mr.Free(pages) } // at worst they stay
