//go:build windows && !386

package ndspi

import (
	"context"
	"math/bits"
	"runtime"
	"sync"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

type region struct {
	device        *device
	object        *object
	pins          runtime.Pinner // holds the buffer for as long as the adapter has it
	local, remote wv.Key
}

// stuckRegions holds the regions that could not be deregistered. The adapter may
// still write to their memory, so Go must never reuse it.
var stuckRegions sync.Map

func (d *device) Register(buffer []byte, flags nd.MRFlags) (wv.Region, error) {
	created, status := d.adapter.create(ndabi.AdapterCreateMemoryRegion, &ndabi.IIDMemoryRegion, d.file())
	if err := d.check(status, "create a memory region"); err != nil {
		return nil, err
	}
	r := &region{device: d, object: created}
	flags &^= nd.MRDoNotSecureVM // which the SDK promises to have no effect
	register := d.port.start(created, ndabi.RegionRegister, values(pinSlice(&r.pins, buffer), uintptr(len(buffer)), uintptr(flags)))
	if err := d.check(register.await(context.Background()), "register %d bytes with the flags %v", len(buffer), flags); err != nil {
		r.free()
		return nil, err
	}
	r.local, r.remote = wv.Key(created.invoke(ndabi.RegionGetLocalToken)), keyOf(created.invoke(ndabi.RegionGetRemoteToken))
	return r, nil
}

// keyOf converts a remote token, which is in network order.
func keyOf(token uint32) wv.Key { return wv.Key(bits.ReverseBytes32(token)) }

// tokenOf is the inverse of keyOf.
func tokenOf(key wv.Key) uintptr { return uintptr(bits.ReverseBytes32(uint32(key))) }

func (r *region) LocalKey() wv.Key  { return r.local }
func (r *region) RemoteKey() wv.Key { return r.remote }

func (r *region) Close() error {
	d := r.device
	status := d.port.start(r.object, ndabi.RegionDeregister, nil).await(context.Background())
	err := d.check(status, "deregister a buffer, which stays in memory until another try succeeds or the process ends")
	if err != nil && status != nd.DeviceRemoved {
		stuckRegions.Store(r, nil)
		return err
	}
	stuckRegions.Delete(r)
	r.free()
	return nil
}

func (r *region) free() {
	r.object.release()
	r.pins.Unpin()
}
