package wv

// A PinningDevice is a Device whose regions count against the process's locked memory.
type PinningDevice interface {
	Device
	// LockedMemoryLimit returns the bytes that the process may pin, or math.MaxInt.
	LockedMemoryLimit() int
}
