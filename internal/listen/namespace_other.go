//go:build !linux

package listen

func threadsNamespace() uint64 { return 0 }
