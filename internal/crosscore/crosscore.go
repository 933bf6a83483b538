// Package crosscore moves data between processors that may share no cache.
//
// A store to a line that the other processor has read must first take it back.
// Between the dies of a large chip that costs some 300 ns a line, and holds an
// ordinary copy to about 1.5 GB/s. Stores that bypass the cache need no such
// ownership.
package crosscore

// LineSize is the size of a cache line.
const LineSize = 64
