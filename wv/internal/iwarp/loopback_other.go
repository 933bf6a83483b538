//go:build !linux

package iwarp

func tuneForLoopback(uintptr) {}
