//go:build linux

package ibv

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// kernelBacklog is the most that the kernel allows. It covers only requests
// whose events are unread; the program's backlog is the owner's to enforce.
const kernelBacklog = 1024

type listener struct {
	device  *device
	id      *verbs.ID
	local   netip.AddrPort
	deliver atomic.Pointer[func(wv.Acceptor)]
}

func (d *device) CreateListener(local netip.AddrPort) (wv.Listener, error) {
	d.creating.RLock()
	defer d.creating.RUnlock()
	id, err := d.bind(local)
	if err != nil {
		return nil, err
	}
	l := &listener{device: d, id: id, local: local}
	d.children.Add(1)
	d.manager.listeners.add(id, l)
	return l, nil
}

// bind returns a new ID that holds local.
func (d *device) bind(local netip.AddrPort) (*verbs.ID, error) {
	if d.isGone() {
		return nil, d.errRemoved()
	}
	id, err := d.manager.channel.CreateID(verbs.PortSpaceConnected)
	if err != nil {
		return nil, d.cannot("create a connection", err)
	}
	if err := id.Bind(local); err != nil {
		_ = id.Destroy() // the failure to bind is the one to report
		return nil, d.explainPort(local, err)
	}
	return id, nil
}

func (d *device) explainPort(local netip.AddrPort, err error) error {
	switch {
	case d.isGone():
		return d.errRemoved()
	case errors.Is(err, unix.EADDRINUSE) && d.traits.iwarp:
		return fault.New(nd.SharingViolation, "port %d is in use, by RDMA or by TCP, whose ports iWARP shares; choose another", local.Port())
	case errors.Is(err, unix.EADDRINUSE):
		return fault.New(nd.SharingViolation, "port %d is in use; choose another", local.Port())
	case errors.Is(err, unix.EADDRNOTAVAIL) && local.Port() == 0:
		return fault.Wrap(err, nd.TooManyAddresses, "no port of %v is free", local.Addr())
	case errors.Is(err, unix.EACCES):
		return fault.Wrap(err, nd.AccessViolation, "port %d needs privilege; choose one from 1024 up", local.Port())
	case errors.Is(err, unix.ENODEV):
		return fault.Wrap(err, nd.InvalidAddress, "%v no longer belongs to %s", local.Addr(), d.name)
	}
	return fault.System(err, "cannot use "+local.String())
}

func (l *listener) Listen(deliver func(wv.Acceptor)) error {
	if err := l.device.tuneID(l.id, l.device.options.Tuning); err != nil {
		return err
	}
	l.deliver.Store(&deliver)
	if err := l.id.Listen(kernelBacklog); err != nil {
		return l.device.explainPort(l.local, err)
	}
	return nil
}

// Pause does nothing: a request costs no descriptor, and the kernel would refuse those that are not read.
func (l *listener) Pause(bool) {}

// offer passes on a request, or refuses it if the listener is nil for being closed.
func (l *listener) offer(request *acceptor) {
	if l == nil {
		_ = request.Close() // there is nobody to report to
		return
	}
	if zone := l.local.Addr().Zone(); zone != "" { // which a RoCE request does not carry
		request.local = l.local
		request.peer = netip.AddrPortFrom(request.peer.Addr().WithZone(zone), request.peer.Port())
	}
	(*l.deliver.Load())(request)
}

func (l *listener) Close() error {
	defer l.device.children.Done()
	l.device.manager.listeners.remove(l.id)
	return l.device.freed("a listener", l.id.Destroy())
}

func (d *device) ReadRequest(context.Context, *net.TCPConn) (wv.Acceptor, error) {
	return nil, fault.New(nd.NotSupported, "a device takes requests only through a listener; use the provider iwarp")
}
