//go:build windows && !386

package ndspi

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

type device struct {
	library    library
	adapterID  uint64
	name       string // the DLL's
	adapter    *object
	port       *completionPort
	info       nd.AdapterInfo
	hiddenRoom int // how much deeper each completion queue is than the program asked
	owner      wv.DeviceOwner
	log        *slog.Logger

	lastPairID atomic.Uintptr
	removed    atomic.Bool

	// After a removal, listeners and connections may outlast Close.
	mu      sync.Mutex // guards users
	users   int
	closing sync.Once
}

// openDevices keeps every open device and its objects reachable until Close. The adapter may
// use their memory even if the program drops them, and Go ends a process in which a Pinner is
// collected while it holds pins.
var openDevices sync.Map

func open(l library, vendor *object, adapterID uint64, options wv.Options, owner wv.DeviceOwner) (_ wv.Device, err error) {
	adapter, status := vendor.create(ndabi.ProviderOpenAdapter, &ndabi.IIDAdapter, uintptr(adapterID))
	if status.Failed() {
		return nil, fault.New(status, "%s cannot open its adapter %#x", l.name(), adapterID)
	}
	d := &device{library: l, adapterID: adapterID, name: l.name(), adapter: adapter, owner: owner, log: options.Log(), users: 1}
	if err = d.queryInfo(); err == nil {
		err = d.createPort()
	}
	if err != nil {
		adapter.release()
		return nil, err
	}
	if d.info.MaxSharedReceiveQueueDepth > 0 && !d.canShareReceives() {
		d.info.MaxSharedReceiveQueueDepth = 0
	}
	openDevices.Store(d, nil)
	return d, nil
}

func (d *device) createPort() (err error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	var file windows.Handle
	if status := d.adapter.call(ndabi.AdapterCreateOverlappedFile, pin(&pins, &file)); status.Failed() {
		return fault.New(status, "%s cannot create an overlapped file", d.name)
	}
	d.port, err = newCompletionPort(file)
	return err
}

func (d *device) file() uintptr { return uintptr(d.port.file) }

// Addresses filters the provider's list. The mlx4 provider's adapters give theirs in another format.
func (d *device) Addresses() ([]netip.Addr, error) {
	addresses, err := d.library.addresses()
	return slices.DeleteFunc(addresses, func(local netip.Addr) bool {
		id, err := d.library.adapterOf(local)
		return err != nil || id != d.adapterID
	}), err
}

func (d *device) ReadRequest(context.Context, *net.TCPConn) (wv.Acceptor, error) {
	return nil, fault.New(nd.NotSupported, "an ND2 adapter cannot take over a TCP connection; use a listener, or the provider iwarp")
}

// check returns nil, or why the vendor cannot do what the format says.
func (d *device) check(status nd.Status, format string, arguments ...any) error {
	switch status {
	case nd.Success:
		return nil
	case nd.DeviceRemoved:
		return d.noteRemoval()
	}
	return failure(status, d.name+" cannot "+fmt.Sprintf(format, arguments...))
}

// noteRemoval tells the owner, once. Any lock may be held.
func (d *device) noteRemoval() error {
	cause := fault.New(nd.DeviceRemoved, "%s reports that the device is gone; close the adapter, and open it again once the device is back", d.name)
	if !d.removed.Swap(true) {
		go d.owner.Removed(cause)
	}
	return cause
}

// retain keeps the vendor's adapter and the port until release.
func (d *device) retain() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users == 0 {
		return fault.Closed("adapter")
	}
	d.users++
	return nil
}

func (d *device) release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users--; d.users == 0 {
		d.port.close()
		d.adapter.release()
		openDevices.Delete(d)
	}
}

func (d *device) Close() error {
	d.closing.Do(d.release)
	return nil
}
