package shm

import (
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

type provider struct{}

func (provider) Addresses() ([]netip.Addr, error) {
	loopback, err := netif.InterfaceOf(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if nd.StatusOf(err) == nd.InvalidAddress {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return onlyLoopback(loopback.Addresses())
}

// onlyLoopback leaves out the other addresses that the loopback interface may have.
func onlyLoopback(all []netip.Addr, err error) ([]netip.Addr, error) {
	return slices.DeleteFunc(all, func(a netip.Addr) bool { return !a.IsLoopback() }), err
}

func (provider) Claim(address netip.Addr) error {
	if !address.IsLoopback() {
		return fault.New(nd.InvalidAddress, "it serves only loopback addresses")
	}
	_, err := netif.InterfaceOf(address)
	return err
}

func (provider) Open(address netip.Addr, options wv.Options, _ wv.DeviceOwner) (wv.Device, error) {
	w, err := acquireWatcher()
	if err != nil {
		return nil, err
	}
	// A polled link costs a poll two loads, and a look at the sleeping ones a system call.
	engine, err := soft.NewDevice(address, options,
		soft.Traits{ID: 2, MaxPolled: 64, CheckEvents: w.poller.Check, EventInterval: 2048, Lends: true})
	if err != nil {
		w.release()
		return nil, err
	}
	return &device{engine, w}, nil
}

type device struct {
	*soft.Device
	*watcher
}

func (d *device) Addresses() ([]netip.Addr, error) { return onlyLoopback(d.Device.Addresses()) }

func (d *device) Close() error {
	d.Quiesce()
	d.release()
	return nil
}
