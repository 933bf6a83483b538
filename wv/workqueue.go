package wv

import (
	"math/bits"
	"unsafe"
)

// A WorkQueue is the initiator queue or the receive queue of a queue pair, whose lock
// guards it. It is a ring of slots, and a request stays in its slot from its post until
// the program has its result. Requests are numbered from 0, and four cursors count them:
//
//	Retired ≤ Done ≤ Started ≤ Posted
//
// The requests from Done to Posted, and the memory that they name, belong to the provider.
type WorkQueue struct {
	// Posted counts the requests that the owner has handed to the provider.
	Posted uint64
	// Started counts those that the provider has passed on to its device or its link.
	Started uint64
	// Done counts those that have their outcome. A provider whose device completes out
	// of order notes that in the slot's Mark, and moves Done when the older ones are done too.
	Done uint64
	// Retired counts those whose slots are free again. The owner also moves it without
	// the lock, so providers leave it alone.
	Retired uint64

	// Delivered is the owner's too. It counts results that have gone straight to a poll.
	Delivered uint64

	// SkipPostReceive is the provider's to set while it will find new Receives by itself.
	SkipPostReceive bool

	slots []Request
	mask  uint64
}

// Init gives the queue at least depth slots, each with room for maxSge SGEs.
func (q *WorkQueue) Init(depth, maxSge int) {
	q.slots = NewRequests(1<<bits.Len(uint(max(depth, 1)-1)), maxSge)
	q.mask = uint64(len(q.slots) - 1)
}

// NewRequests returns count requests, each with room for maxSge SGEs, and for at least one.
func NewRequests(count, maxSge int) []Request {
	requests := make([]Request, count)
	if maxSge <= 1 {
		for i := range requests {
			requests[i].SGList = requests[i].onlySGE[:0]
		}
		return requests
	}
	sges := make([]SGE, count*maxSge)
	for i := range requests {
		requests[i].SGList = sges[i*maxSge : i*maxSge : (i+1)*maxSge]
	}
	return requests
}

// Size returns the number of slots, which is a power of two.
func (q *WorkQueue) Size() int { return len(q.slots) }

// Index returns the place in the ring of the request with that number.
func (q *WorkQueue) Index(number uint64) int { return int(number & q.mask) }

// At returns the slot of the request with that number.
func (q *WorkQueue) At(number uint64) *Request {
	// The mask is the bounds check, and the data path comes here several times for each request.
	return (*Request)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(q.slots)), uintptr(q.mask&number)*unsafe.Sizeof(Request{})))
}

// IsFull is for the receive queue of a queue pair with a shared receive queue. It reports
// whether the owner's Completed must make room before another Receive is taken.
func (q *WorkQueue) IsFull() bool { return q.Posted-q.Retired > q.mask }
