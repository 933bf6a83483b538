package mr

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
)

// Address returns what a peer passes as remoteAddress to reach the first byte
// of buffer. Memory that is registered, or will be, never moves.
func Address(buffer []byte) uint64 { return cpu.Address(buffer) }

// Alloc returns size zeroed bytes, page-aligned and off the Go heap, which stay
// until [Free]. On the shm provider a peer that is granted all of them Reads and
// Writes them with one direct copy; [CheckDirectAccess] tells what prevents that.
//
// Pages take memory only once they are touched, or registered with a device. Such a
// registration first turns them into huge pages, if Linux has some to spare.
func Alloc(size int) ([]byte, error) {
	if size <= 0 {
		return nil, fault.In("Alloc", fault.New(nd.InvalidBufferSize, "the size is %d, below the minimum of 1", size))
	}
	buffer, err := sharedmem.Alloc(size)
	return buffer, fault.In("Alloc", err)
}

// CheckDirectAccess returns nil if a peer on the shm provider, granted exactly buffer by
// a region or window, can Read and Write it with one direct copy. Otherwise it returns
// [nd.NotSupported] with the reason and the remedy. Such a buffer works all the same,
// but its data is copied twice.
func CheckDirectAccess(buffer []byte) error {
	return fault.In("CheckDirectAccess", sharedmem.CheckLendable(buffer))
}

// Free releases a buffer from [Alloc]; touching it afterwards crashes the
// program. It fails with [nd.DeviceBusy] while any of the buffer is registered,
// but first evicts the buffer from every [Cache].
func Free(buffer []byte) error { return fault.In("Free", sharedmem.Free(buffer)) }
