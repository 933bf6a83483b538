package device

import (
	"sync"

	"github.com/netdirect-go/netdirect/nd"
)

// A Reclaimer holds resources only for speed.
type Reclaimer interface {
	// Reclaim gives back all that is not in use.
	Reclaim()
}

// reclaimers is the set of those of all adapters, since locked memory is the process's.
var reclaimers sync.Map

// AddReclaimer registers r, which is asked to free resources in a shortage until
// RemoveReclaimer.
func AddReclaimer(r Reclaimer) { reclaimers.Store(r, nil) }

// RemoveReclaimer undoes an AddReclaimer.
func RemoveReclaimer(r Reclaimer) { reclaimers.Delete(r) }

// RetryAfterReclaim runs try. If that runs short of resources and there are reclaimers,
// it runs them, and then try once more. No lock of a queue pair or a region may be held.
func RetryAfterReclaim(try func() error) error {
	err := try()
	if status := nd.StatusOf(err); status != nd.InsufficientResources && status != nd.NoMemory {
		return err
	}
	mayHaveRoom := false
	for r := range reclaimers.Range {
		r.(Reclaimer).Reclaim()
		mayHaveRoom = true
	}
	if !mayHaveRoom {
		return err
	}
	return try()
}
