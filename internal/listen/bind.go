package listen

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"slices"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/nd"
)

// A binder takes a listener's port on each provider, and has the listener serve it.
// What it starts ends with the listener.
//
// A wildcard takes one TCP socket for iwarp, and one adapter for shm. Both cover later
// addresses too. So does the adapter of a device, but devices come and go (devices.go).
type binder struct {
	listener *Listener
	family
	host netip.Addr // unspecified for a wildcard
	port uint16     // 0 until the first bind has picked one

	unboundSHM []netip.Addr // its wildcards, while it is absent or forbidden, or loopback is down
	devices    []device
	socket     *net.TCPListener // on host
	// An iWARP device may need the TCP port of its addresses. Then a wildcard's socket
	// makes way for one on each other address. Until then this is nil.
	sockets map[netip.Addr]*net.TCPListener
}

// bind leaves the address in host and port. After a failure the listener must be closed.
func (b *binder) bind() error {
	if b.host.IsUnspecified() {
		return b.bindWildcard()
	}
	return b.bindAddress()
}

// bindOnly listens on one adapter, whose failure ends the listener.
func (b *binder) bindOnly(a *Adapter) (err error) {
	a.Retain()
	b.listener.only = a
	b.host, err = b.bindAdapter(a, b.host, b.listener.stop)
	return err
}

func (b *binder) bindAddress() error {
	l := b.listener
	a, err := l.opener.Open(b.host)
	if err != nil {
		return err
	}
	defer a.Release()
	if !l.plain.AcceptsAny && (l.plain.Greeting == "" || !l.opener.AllowsPlainTCP(a)) {
		return b.bindOnly(a)
	}
	if b.socket, err = b.bindSocket(b.host); err != nil {
		return err
	}
	b.host = AddressOf(b.socket.Addr()).Addr()
	switch a.Provider() {
	case SHM:
		_, err = b.bindAdapter(a, b.host, nil)
	case IBV, NDSPI:
		err = b.followDevices(true)
	}
	return err
}

func (b *binder) bindWildcard() (err error) {
	o := b.listener.opener
	if o.allows(IWARP) || b.listener.plain.AcceptsAny {
		if b.socket, err = b.bindSocket(b.host); err != nil {
			return err
		}
	}
	if o.allows(SHM) {
		b.unboundSHM = slices.DeleteFunc([]netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}, b.excludes)
		wanted := len(b.unboundSHM)
		err := b.bindSharedMemory()
		isForbidden, isAllThereIs := nd.StatusOf(err) == nd.AccessViolation, o.provider == SHM && len(b.unboundSHM) == wanted
		if err != nil && (isAllThereIs || !isAbsent(err) && !isForbidden) {
			return err
		}
	}
	if DrivesDevices(o.provider) || o.provider == "" && runtime.GOOS == "linux" { // elsewhere none can come, and watching would poll
		return b.followDevices(DrivesDevices(o.provider))
	}
	return nil
}

// bindSharedMemory listens on the wildcards that shm lacks as yet.
func (b *binder) bindSharedMemory() error {
	for len(b.unboundSHM) > 0 {
		a, err := b.listener.opener.On(SHM).Open(loopbackV4)
		if err == nil {
			_, err = b.bindAdapter(a, b.unboundSHM[0], nil)
			a.Release()
		}
		if err != nil {
			return err
		}
		b.unboundSHM = b.unboundSHM[1:]
	}
	return nil
}

// isAbsent reports whether err only says that this host lacks an address or a provider.
func isAbsent(err error) bool {
	return nd.StatusOf(err) == nd.InvalidAddress || nd.StatusOf(err) == nd.NotSupported
}

// bindAdapter listens on an address of an adapter, or on its wildcard. It calls
// ended, unless that is nil, with the reason why it takes no more requests.
func (b *binder) bindAdapter(a *Adapter, host netip.Addr, ended func(error)) (netip.Addr, error) {
	requests, local, err := listenOn(a, netip.AddrPortFrom(host, b.port))
	if err != nil {
		return host, err
	}
	b.keepPort(local)
	a.Retain()
	background.GoIn(&b.listener.serving, func() {
		defer a.Release()
		defer requests.Close()
		if err := b.listener.serveRequests(a, requests); ended != nil {
			ended(err)
		}
	})
	return local.Addr(), nil
}

// keepPort has later binds take the port that the first one picked.
func (b *binder) keepPort(bound netip.AddrPort) {
	if b.port == 0 {
		b.port = bound.Port()
	}
}

func listenOn(a *Adapter, local netip.AddrPort) (*cm.Listener, netip.AddrPort, error) {
	requests, err := a.CreateListener()
	if err != nil {
		return nil, local, err
	}
	if err = requests.Bind(local); err == nil {
		err = requests.Listen(0) // with which clients wait, and none is refused
	}
	if err == nil {
		local, err = requests.GetLocalAddress()
	}
	if err != nil {
		requests.Close()
	}
	return requests, local, err
}

// bindSocket listens on the TCP port of host, for iwarp or plain clients or both.
func (b *binder) bindSocket(host netip.Addr) (*net.TCPListener, error) {
	l := b.listener
	config := net.ListenConfig{KeepAlive: -1} // which is set for each client, by its kind
	config.SetMultipathTCP(false)             // iWARP devices know only TCP
	listener, err := config.Listen(context.Background(), b.tcpNetwork, netip.AddrPortFrom(host, b.port).String())
	if err != nil {
		return nil, &nd.Error{Status: SystemStatus(err), Detail: "cannot take the TCP port", Err: errors.Unwrap(err)}
	}
	socket := listener.(*net.TCPListener)
	b.keepPort(AddressOf(socket.Addr()))
	background.GoIn(&l.serving, func() { l.serveSocket(socket) })
	if l.opener.allows(IWARP) {
		if host.IsUnspecified() {
			host = loopbackV4
		}
		// Later there may be no descriptors for an adapter. The address may be unusable as yet.
		if _, err := l.iwarp.of(host); err != nil && !isAbsent(err) {
			return nil, err
		}
	}
	return socket, nil
}
