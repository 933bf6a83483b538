package mr

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
)

// Address returns the value that a peer passes as remoteAddress to reach the first byte of
// buffer. The address stays valid, because memory that a program registers never moves.
func Address(buffer []byte) uint64 { return cpu.Address(buffer) }

// Alloc returns size zeroed bytes outside the Go heap. They are page-aligned, and stay until
// [Free]. On the shm provider, a peer that is granted the whole allocation Reads and Writes it
// with one direct copy. [CheckDirectAccess] tells whether that is possible.
//
// Pages use memory only once they are touched, or registered with a device. Registering with a
// device first turns them into huge pages, if Linux has some to spare.
func Alloc(size int) ([]byte, error) {
	if size <= 0 {
		return nil, fault.In("Alloc", fault.New(nd.InvalidBufferSize, "the size is %d, below the minimum of 1", size))
	}
	buffer, err := sharedmem.Alloc(size)
	return buffer, fault.In("Alloc", err)
}

// CheckDirectAccess returns nil if a peer on the shm provider can Read and Write buffer with
// one direct copy, when a region or window grants exactly buffer. Otherwise it returns
// [nd.NotSupported], with the reason and the remedy. Such a buffer still works, but its data
// is copied twice.
func CheckDirectAccess(buffer []byte) error {
	return fault.In("CheckDirectAccess", sharedmem.CheckLendable(buffer))
}

// Free releases a buffer from [Alloc]; touching it afterwards crashes the
// program. It fails with [nd.DeviceBusy] while any of the buffer is registered,
// but first evicts the buffer from every [Cache].
func Free(buffer []byte) error { return fault.In("Free", sharedmem.Free(buffer)) }
