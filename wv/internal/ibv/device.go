//go:build linux

package ibv

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// closeLimit outlasts the 10 seconds for which siw holds on to a connection
// request that was given up before its answer.
const closeLimit = 15 * time.Second

// A device is an open port, with a context and a protection domain of its own.
type device struct {
	options wv.Options
	owner   wv.DeviceOwner

	name       string
	port       uint8
	traits     traits
	info       nd.AdapterInfo
	deviceInfo nd.DeviceInfo

	context     *verbs.Context
	pd          *verbs.PD
	placeholder *verbs.CQ // only on siw; see occupyBadOffset
	manager     *manager
	// anchor is an ID that is bound to the device. Every driver reports the device's removal
	// through such an ID. It is in the datagram port space, so it takes no port from a
	// connection.
	anchor *verbs.ID

	events      *watcher
	takingEvent sync.Mutex
	subscribers registry[verbs.Handle, subscriber]
	regions     registry[wv.Key, *region] // also keeps pinned memory alive
	nextVector  atomic.Uint32

	gone chan struct{} // closed by the removal

	// creating guards isFreed. It is held shared while a listener or connector is added as a
	// child, and while the GIDs are read. Those can run at the same time as the Close that
	// follows a removal.
	creating sync.RWMutex
	isFreed  bool
	closing  sync.Once
	closed   chan struct{} // closed once closeErr is set
	closeErr error

	children sync.WaitGroup // library objects, some of which outlive their Close
	work     sync.WaitGroup // goroutines that end by themselves
}

func newDevice(options wv.Options, owner wv.DeviceOwner) *device {
	return &device{options: options, owner: owner, gone: make(chan struct{}), closed: make(chan struct{})}
}

func (d *device) Info() nd.AdapterInfo { return d.info }

func (d *device) Addresses() ([]netip.Addr, error) {
	if gids, err := d.roceGIDs(); err == nil {
		candidates, err := sysfs.HostAddresses()
		if err == nil {
			return sysfs.Owned([]sysfs.Port{{Transport: sysfs.RoCE, GIDs: slices.Values(gids)}}, candidates), nil
		}
	}
	_, owned, err := survey(func(p sysfs.Port) bool { return p.Device == d.name && p.Number == int(d.port) }, sysfs.HostAddresses)
	return owned, err
}

// roceGIDs takes one system call, where sysfs has a file for each of up to 1024 entries.
func (d *device) roceGIDs() ([][16]byte, error) {
	d.creating.RLock()
	defer d.creating.RUnlock()
	if d.isFreed || !d.traits.roce {
		return nil, errors.ErrUnsupported
	}
	return d.context.GIDs(d.port)
}

func (d *device) isGone() bool { return isClosed(d.gone) }

// removal returns nil until the device is gone.
func (d *device) removal() error {
	if d.isGone() {
		return d.errRemoved()
	}
	return nil
}

func (d *device) errRemoved() error {
	return fault.New(nd.DeviceRemoved, "%s was removed or has failed; close the adapter, and open it again once the device is back", d.name)
}

func (d *device) Close() error {
	d.closing.Do(func() {
		go func() {
			defer close(d.closed)
			d.closeErr = d.free()
		}()
	})
	select {
	case <-d.closed:
		return d.closeErr
	case <-time.After(closeLimit):
		return fault.New(nd.DeviceBusy,
			"after %v the kernel still waits for a peer of %s; the device will close when it gives up", closeLimit, d.name)
	}
}

func (d *device) free() error {
	d.creating.Lock() // This waits for the calls under way. Later ones see that the device is gone.
	d.isFreed = true
	d.creating.Unlock()
	d.children.Wait()
	d.leaveSiblings()
	var errs []error
	if d.manager != nil {
		if d.anchor != nil {
			errs = append(errs, d.anchor.Destroy())
		}
		d.manager.close()
	}
	d.events.stop()
	d.work.Wait()
	if d.placeholder != nil {
		errs = append(errs, d.placeholder.Destroy())
	}
	if d.pd != nil {
		errs = append(errs, d.pd.Destroy())
	}
	if d.context != nil {
		errs = append(errs, d.context.Destroy())
	}
	for _, r := range d.regions.takeAll() { // Those that failed to close have gone with the context.
		r.release()
	}
	if d.isGone() {
		verbs.ForgetRemovedDevices()
	}
	return d.freed("the device", errors.Join(errs...))
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
