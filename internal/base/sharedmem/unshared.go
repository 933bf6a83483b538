//go:build !linux

package sharedmem

var noFile obstacle = "only Linux has the shm provider"

// unshared is the part of a mapping that only Linux has a use for.
type unshared struct{}

func (unshared) file() (fd int, ok bool) { return -1, false }
func (unshared) move([]Extent)           {}
