package listen

import (
	"cmp"
	"net"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// A device is an adapter of ibv or ndspi that listens on one IP version, until it is removed.
type device struct {
	adapter *Adapter
	is4     bool
}

// followDevices listens on the devices that the host has, now and later. It fails if
// the port is taken, or if a device is required and none can be used.
func (b *binder) followDevices(required bool) error {
	changes := adapter.WatchAddresses(b.listener.open)
	var failure error
	for _, err := range b.update() {
		if nd.StatusOf(err) == nd.SharingViolation {
			return err
		}
		failure = cmp.Or(failure, err)
	}
	if required && len(b.devices) == 0 && (failure != nil || DrivesDevices(b.listener.opener.provider)) {
		return cmp.Or(failure, fault.New(nd.InvalidAddress, "no RDMA device has a %s address; ndadapterinfo lists them", b.tcpNetwork))
	}
	background.GoIn(&b.listener.serving, func() {
		for range changes {
			// The adapters log what fails, and it is tried again after the next change.
			_ = b.bindSharedMemory()
			b.update()
		}
	})
	return nil
}

// update listens where the host has addresses and the listener does not yet. One
// failure keeps it from no other address.
func (b *binder) update() (failures []error) {
	var all []netip.Addr
	if b.sockets != nil { // first, so that a device's new address does not pass for another's
		var err error
		if all, err = b.addressesOf(IWARP); err != nil {
			return []error{err}
		}
	}
	owned, err := b.addressesOf(b.listener.opener.deviceProvider())
	if err != nil {
		return []error{err}
	}
	if b.sockets != nil {
		failures = b.updateSockets(all, owned)
	}
	tried := map[netip.Addr]bool{}
	b.devices = slices.DeleteFunc(b.devices, func(d device) bool {
		_, removal := d.adapter.Query()
		if removal == nil {
			err = cmp.Or(err, d.addAddresses(tried))
		}
		return removal != nil
	})
	if err != nil {
		return append(failures, err)
	}
	for _, address := range owned {
		if tried[address] {
			continue
		}
		switch needsSocketsPort, err := b.bindDevice(address, tried); {
		case err == nil:
		case !needsSocketsPort:
			failures = append(failures, err)
		case !b.listener.plain.AcceptsAny:
			b.socket.Close()
			b.socket, b.sockets = nil, map[netip.Addr]*net.TCPListener{}
			return b.update()
		case b.listener.opener.provider == IBV:
			failures = append(failures, fault.New(nd.SharingViolation,
				"the iWARP device of %v needs the TCP port for itself; with AcceptTCP leave Provider empty, and iwarp serves its clients", address))
		} // Otherwise the socket has the device's clients, and iwarp speaks their protocol.
	}
	return failures
}

// addressesOf returns the addresses of a provider that the listener is meant for.
func (b *binder) addressesOf(provider string) ([]netip.Addr, error) {
	addresses, err := providerAddresses(provider)
	return slices.DeleteFunc(addresses, func(a netip.Addr) bool { return b.excludes(a) || !b.host.IsUnspecified() && a != b.host }), err
}

func providerAddresses(provider string) ([]netip.Addr, error) {
	candidates, err := adapter.Candidates(adapter.WithProvider(provider))
	if err != nil {
		return nil, err
	}
	return candidates[0].QueryAddressList()
}

func (d device) addAddresses(set map[netip.Addr]bool) error {
	addresses, err := d.adapter.QueryAddressList()
	for _, address := range addresses {
		if address.Is4() == d.is4 {
			set[address] = true
		}
	}
	return err
}

// bindDevice listens on the device of address, and adds those that it has to tried.
// It also reports whether it failed because the device needs the port of b's own socket.
func (b *binder) bindDevice(address netip.Addr, tried map[netip.Addr]bool) (needsSocketsPort bool, _ error) {
	o := b.listener.opener
	a, err := o.On(o.deviceProvider()).Open(address)
	if err != nil {
		return false, err
	}
	defer a.Release()
	d := device{a, address.Is4()}
	if slices.Contains(b.devices, d) { // which was opened by this address, and has it no more
		a.retire()
		return b.bindDevice(address, tried)
	}
	if err := d.addAddresses(tried); err != nil {
		return false, err
	}
	host := b.host
	if host.IsUnspecified() && d.is4 {
		host = netip.IPv4Unspecified()
	}
	if _, err = b.bindAdapter(a, host, nil); err == nil {
		b.devices = append(b.devices, d)
	}
	return nd.StatusOf(err) == nd.SharingViolation && b.socket != nil && a.IsIWARPDevice(), err
}

// updateSockets keeps a socket on each of all the addresses that no device owns.
func (b *binder) updateSockets(all, owned []netip.Addr) (failures []error) {
	wanted := map[netip.Addr]bool{}
	for _, address := range all {
		wanted[address] = true
	}
	for _, address := range owned {
		delete(wanted, address)
	}
	for address, socket := range b.sockets {
		if !wanted[address] {
			socket.Close()
			delete(b.sockets, address)
		}
	}
	for address := range wanted {
		if b.sockets[address] != nil {
			continue
		}
		if socket, err := b.bindSocket(address); err != nil {
			failures = append(failures, err)
		} else {
			b.sockets[address] = socket
		}
	}
	return failures
}
