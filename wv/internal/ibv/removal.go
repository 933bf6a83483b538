//go:build linux

package ibv

import (
	"context"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// siblings maps each open device to librdmacm's context for its hardware. Devices that share a
// context are told of a removal together. Otherwise the first would end its connections, and
// the others would mistake that for a disconnect.
var siblings = struct {
	sync.Mutex
	hardware map[*device]*verbs.Context
}{hardware: map[*device]*verbs.Context{}}

func (d *device) joinSiblings() {
	siblings.Lock()
	defer siblings.Unlock()
	siblings.hardware[d] = d.anchor.Context
}

func (d *device) leaveSiblings() {
	siblings.Lock()
	defer siblings.Unlock()
	delete(siblings.hardware, d)
}

// remove records that the hardware is gone, and then tells the owners.
func (d *device) remove() {
	siblings.Lock()
	defer siblings.Unlock()
	var removed []*device
	mark := func(other *device) {
		if !other.isGone() {
			close(other.gone)
			removed = append(removed, other)
		}
	}
	mark(d)
	for other, hardware := range siblings.hardware {
		if hardware == siblings.hardware[d] {
			mark(other)
		}
	}
	for _, other := range removed {
		other.work.Go(func() { other.owner.Removed(other.errRemoved()) })
	}
}

// blameRemoval replaces the failure of a handshake by the removal, if there was one.
// The kernel queues that event before it ends any connection, but the failure may be
// seen first. The caller holds no lock.
func (d *device) blameRemoval(err error) error {
	if err == nil {
		return nil
	}
	if d.manager.takeEvents(); d.isGone() {
		return d.errRemoved()
	}
	return err
}

// watchRemovals runs for the life of the process, like the context that librdmacm
// keeps on each device that it has used. The removal of a software device waits for
// that context, also when no adapter is open to hear of it.
var watchRemovals = sync.OnceFunc(func() {
	changes := netif.Watch(context.Background(), netif.RDMADevices)
	verbs.Discover()
	go func() {
		for range changes {
			verbs.ForgetRemovedDevices()
		}
	}()
})
