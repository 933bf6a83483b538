package cpu

// WillWrite starts to take the lines of size bytes, at least one, away from the other
// processors. Like WillRead it is only a hint, so the memory need not be mapped.
//
//go:noescape
func WillWrite(first *byte, size uint64)

// WillRead starts to fetch the lines of size bytes, at least one.
//
//go:noescape
func WillRead(first *byte, size uint64)

// Pause idles for some 20 ns, between two looks at a line.
func Pause()
