//go:build !unix

package ndnet

// discardPages leaves the memory to the garbage collector.
func discardPages([]byte) {}
