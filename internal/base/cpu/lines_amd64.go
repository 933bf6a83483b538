package cpu

// WillWrite prefetches the cache lines of size bytes for writing; size is at least 1. Like
// WillRead it is only a hint, so the memory need not be mapped.
//
//go:noescape
func WillWrite(first *byte, size uint64)

// WillRead prefetches the cache lines of size bytes for reading; size is at least 1.
//
//go:noescape
func WillRead(first *byte, size uint64)

// Pause idles for about 20 ns. A spin loop calls it between two loads.
func Pause()
