//go:build !amd64

package cpu

// WillWrite is a prefetch hint, and does nothing on this architecture.
func WillWrite(*byte, uint64) {}

// WillRead is a prefetch hint, and does nothing on this architecture.
func WillRead(*byte, uint64) {}

// Pause does nothing here.
func Pause() {}
