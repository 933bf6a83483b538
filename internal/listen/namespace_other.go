//go:build !linux

package listen

// ThreadsNamespace is 0, since only Linux has network namespaces.
func ThreadsNamespace() uint64 { return 0 }
