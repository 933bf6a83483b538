//go:build linux

package ibv

import (
	"cmp"
	"errors"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

const (
	noDeviceRemedy = "load the card's driver, or add a software device with `rdma link add rxe0 type rxe netdev INTERFACE`"
	packagesRemedy = "install rdma-core (libibverbs1, librdmacm1 and ibverbs-providers on Debian; libibverbs and librdmacm on Red Hat)"
	nodesRemedy    = "run `modprobe -a ib_uverbs rdma_ucm`, and give a container the nodes in /dev/infiniband"
)

func open(local netip.Addr, options wv.Options, owner wv.DeviceOwner) (wv.Device, error) {
	if err := loadLibraries(); err != nil {
		return nil, err
	}
	d := newDevice(options, owner)
	if err := d.open(local); err != nil {
		_ = d.Close() // the failure to open is the one to report
		return nil, cmp.Or(New().Claim(local), err)
	}
	return d, nil
}

func loadLibraries() error {
	switch err := verbs.Load(); {
	case errors.Is(err, verbs.ErrStatic):
		return fault.New(nd.DeviceNotReady,
			"this program was built without cgo, so it cannot call libibverbs; build it with CGO_ENABLED=1, or with -tags ndpurego")
	case err != nil && lacksDescriptors():
		return fault.System(unix.EMFILE, "cannot load the RDMA libraries")
	case err != nil:
		return fault.Wrap(err, nd.DeviceNotReady, "cannot load the RDMA libraries; %s", packagesRemedy)
	}
	return nil
}

// open leaves what it has made to Close, also when it fails.
func (d *device) open(local netip.Addr) (err error) {
	watchRemovals()
	verbs.Discover()
	if d.manager, err = openManager(d); err != nil {
		return unusable(err, "cannot open the RDMA connection manager")
	}
	if d.anchor, err = d.manager.channel.CreateID(verbs.PortSpaceDatagram); err == nil {
		err = d.anchor.Anchor(local)
	}
	if err != nil || d.anchor.Context == nil {
		return unusable(err, "the RDMA connection manager cannot use the device of this address")
	}
	found := d.anchor.Context.Device
	d.name, d.port = found.Name(), d.anchor.Port

	// librdmacm's context is shared by the whole process, and so are its events.
	if d.context, err = found.Open(); err != nil {
		return unusable(err, "cannot open "+d.name)
	}
	if d.pd, err = d.context.CreatePD(); err != nil {
		return d.cannot("create a protection domain", err)
	}
	if err = d.describe(); err != nil {
		return err
	}
	if d.options.RelaxedOrdering {
		d.info.AdapterFlags &^= nd.AdapterInOrderDMA
	}
	if d.events, err = newWatcher(d.context.EventFD); err != nil {
		return d.cannot("watch its events", err)
	}
	d.joinSiblings()
	d.events.start(d.takeEvents)
	d.manager.start()
	return nil
}

// unusable explains why a device that sysfs shows does not open.
func unusable(err error, what string) error {
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		return fault.System(err, what)
	case lacksDescriptors(): // which the libraries report as a missing device
		return fault.System(unix.EMFILE, what)
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM):
		return fault.Wrap(err, nd.DeviceNotReady, "%s; this user needs to read and write the nodes in /dev/infiniband", what)
	}
	return fault.Wrap(err, nd.DeviceNotReady, "%s; %s, and %s", what, nodesRemedy, packagesRemedy)
}

// lacksDescriptors reports whether the process cannot open as many files as a
// library holds at once while it opens a device.
func lacksDescriptors() bool {
	const needed = 3
	for range needed {
		file, err := os.Open(os.DevNull)
		if err != nil {
			return errors.Is(err, unix.EMFILE)
		}
		defer file.Close()
	}
	return false
}
