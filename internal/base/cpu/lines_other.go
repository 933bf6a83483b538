//go:build !amd64

package cpu

// WillWrite is a hint that this build does without.
func WillWrite(*byte, uint64) {}

// WillRead is another.
func WillRead(*byte, uint64) {}

// Pause does nothing here.
func Pause() {}
