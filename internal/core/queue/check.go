package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// Oversize explains why a request of count SGEs and length bytes is refused,
// given that it breaks one of the two limits.
func Oversize(count, length int, sgeLimitName string, maxSge, maxLength int) error {
	if count > maxSge {
		return fault.New(nd.DataOverrun, "%d SGEs are more than the %s of %d; merge buffers, or split the request", count, sgeLimitName, maxSge)
	}
	return fault.New(nd.BufferOverflow,
		"%d bytes are more than the adapter's MaxTransferLength of %d; split the request", length, maxLength)
}
