//go:build !linux && !windows

package addrspace

// A Checker checks memory. It is safe for concurrent use.
type Checker struct{}

// Open returns a checker.
func Open() *Checker { return new(Checker) }

// Close does nothing.
func (*Checker) Close() {}

// Check names the first or the last byte of buffer, if it cannot be read.
func (*Checker) Check(buffer []byte, _ Access) error { return checkEnds(buffer) }
