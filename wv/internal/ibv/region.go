//go:build linux

package ibv

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

type region struct {
	device        *device
	mr            *verbs.MR
	local, remote wv.Key
	buffer        []byte
	access        verbs.Access
	pinner        runtime.Pinner
}

func (d *device) Register(buffer []byte, flags nd.MRFlags) (wv.Region, error) {
	if sharedmem.Pin(buffer) && len(buffer) >= sharedmem.HugePageSize && d.canPin(len(buffer)) {
		sharedmem.UseHugePages(buffer) // A card then caches fewer translations.
	}
	r, err := d.register(buffer, d.accessFor(flags))
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (d *device) accessFor(flags nd.MRFlags) verbs.Access {
	var access verbs.Access
	if flags&nd.MRAllowLocalWrite != 0 {
		access |= verbs.AccessLocalWrite
	}
	if flags&nd.MRAllowRemoteRead != 0 {
		access |= verbs.AccessRemoteRead
	}
	// To an iWARP card, the answer to a Read is a Write by the peer.
	isSink := flags&nd.MRRDMAReadSink != 0 && d.traits.iwarp && !d.traits.siw
	if isSink || flags&nd.MRAllowRemoteWrite == nd.MRAllowRemoteWrite {
		access |= verbs.AccessRemoteWrite | verbs.AccessLocalWrite
	}
	if flags&nd.MRAllowRemoteAtomic != 0 {
		access |= verbs.AccessRemoteAtomic
	}
	if d.traits.windows {
		access |= verbs.AccessBind
	}
	return access
}

func (d *device) register(buffer []byte, access verbs.Access) (*region, error) {
	if d.options.RelaxedOrdering {
		access |= verbs.AccessRelaxedOrdering
	}
	r := &region{device: d, buffer: buffer, access: access}
	r.pinner.Pin(&buffer[0])
	mr, err := d.pd.Register(buffer, r.access)
	if errors.Is(err, unix.EFAULT) && access&(verbs.AccessBind|verbs.AccessLocalWrite) == verbs.AccessBind {
		// For windows the kernel wants writable pages, and these may be read-only.
		r.access &^= verbs.AccessBind
		mr, err = d.pd.Register(buffer, r.access)
	}
	if err != nil {
		r.release()
		if errors.Is(err, unix.EFAULT) {
			return nil, fault.Wrap(err, nd.AccessViolation,
				"the kernel cannot pin the %d bytes at %#x; they must be mapped, and writable unless the region is only read",
				len(buffer), verbs.Address(buffer))
		}
		return nil, d.cannot(fmt.Sprintf("register %d bytes", len(buffer)), err)
	}
	r.mr, r.local, r.remote = mr, wv.Key(mr.LocalKey), wv.Key(mr.RemoteKey)
	d.regions.add(r.local, r)
	return r, nil
}

func (r *region) LocalKey() wv.Key  { return r.local }
func (r *region) RemoteKey() wv.Key { return r.remote }

func (r *region) Close() error {
	r.device.regions.remove(r.local)
	err := r.mr.Destroy()
	if err = r.device.freed("a memory region", err); err != nil {
		r.device.regions.add(r.local, r) // the device may still write there
		return err
	}
	r.release()
	return nil
}

// release lets go of the buffer, which the device can reach no more.
func (r *region) release() {
	r.pinner.Unpin()
}
