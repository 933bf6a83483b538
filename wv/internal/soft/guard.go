package soft

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A guard runs a pair's link so that a fault in registered memory fails the request
// and its connection, and not the process. A card pins its pages instead. Only memory
// outside Go's heap can be unmapped, protected or cut short, so a device's pairs get
// their guards with its first region of such.
type guard struct{ pair *QueuePair }

// guards is a device's state of them.
type guards struct {
	once   sync.Once
	needed atomic.Bool
}

// guardPairs returns once no pass of the device runs without a guard.
func (d *Device) guardPairs() {
	d.keys.guards.once.Do(func() {
		d.keys.guards.needed.Store(true)
		open, _ := d.counters.snapshot()
		for _, q := range open {
			q.mu.Lock()
			q.mover = guard{q}
			q.mu.Unlock()
		}
	})
}

func (g guard) Receive() (moved bool) {
	if address, faulted := addrspace.Try(func() { moved = g.pair.link.Receive() }); faulted {
		g.pair.SinkFaulted(address)
	}
	return moved
}

func (g guard) Transmit(posted *wv.Request) (moved bool) {
	q := g.pair
	address, faulted := addrspace.Try(func() { moved = q.link.Transmit(posted) })
	switch {
	case !faulted:
	case q.responseCount > 0 && names(q.response.Request, address):
		q.ResponseFaulted(q.OldestResponse())
	case names(q.waiting.Request, address):
		q.RequestFaulted(q.waiting.Request)
	default: // a link may receive while it transmits
		q.SinkFaulted(address)
	}
	return moved
}

// names reports whether the address is in the memory of r, which may be nil.
func names(r *wv.Request, address uint64) bool {
	if r == nil {
		return false
	}
	for _, sge := range r.SGList {
		if address-sge.Address < uint64(sge.Length) {
			return true
		}
	}
	return false
}

const stayMapped = "keep it mapped, with its rights and its file's length, until Deregister"

// SinkFaulted ends the connection because what is arriving cannot be placed at the address.
func (q *QueuePair) SinkFaulted(address uint64) {
	switch read := q.OutstandingRead(0); {
	case address-q.atomic.Source.Address < uint64(q.atomic.Source.Length):
		q.refuseAtomic(Unmapped, "the peer's atomic named %#x; %s", address, stayMapped)
	case names(q.write.Request, address):
		q.Refuse(Unmapped, "the peer's Write reached %#x; %s", address, stayMapped)
	case names(q.receive.Request, address):
		q.RequestFaulted(q.receive.Request)
	case names(read, address):
		q.RequestFaulted(read)
	default:
		panic(fmt.Sprintf("netdirect: a fault at %#x, which no request names", address))
	}
}

// RequestFaulted ends the connection because the memory of r cannot be used.
func (q *QueuePair) RequestFaulted(r *wv.Request) {
	refusal := LocalFault
	if r.Op == wv.OpReceive {
		refusal = BadReceive
	}
	q.fail(End{Refusal: refusal}, fault.New(nd.AccessViolation,
		"the registered memory of a %v is no longer mapped for it; %s", r.Op, stayMapped), r)
}

// ResponseFaulted ends the connection because the source of a peer's Read cannot be read.
func (q *QueuePair) ResponseFaulted(read Response) {
	if !q.Ended() {
		q.Refuse(Unmapped, "the peer's Read named %d bytes at %#x; %s", read.Source.Length, read.Source.Address, stayMapped)
		q.end.Read = &read
	}
}

// IsReadable is for a link whose system call has met a fault, which tells no address.
func IsReadable(piece []byte) bool {
	const smallestPage = 4096
	_, faulted := addrspace.Try(func() {
		for at := len(piece) - 1; at > -smallestPage; at -= smallestPage {
			cpu.LoadByte(&piece[max(at, 0)])
		}
	})
	return !faulted
}
