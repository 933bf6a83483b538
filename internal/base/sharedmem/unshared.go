//go:build !linux

package sharedmem

// unshared is the part of a mapping that only Linux has a use for.
type unshared struct{}

func (unshared) file() (fd int, ok bool) { return -1, false }
func (unshared) move([]Extent)           {}
