package ndnet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"slices"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// A binder takes a listener's port on each provider, and has the listener serve it.
// What it starts ends with the listener.
//
// A wildcard takes one TCP socket for iwarp, and one adapter for shm. Both cover later
// addresses too. So does the adapter of a device, but devices come and go (devices.go).
type binder struct {
	listener *listener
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

// bind has l listen at e, and returns the address. After a failure l must be closed.
func bind(l *listener, e endpoint) (_ net.Addr, err error) {
	b := &binder{listener: l, family: e.family, host: e.listenHost(), port: e.port}
	if b.host.IsUnspecified() {
		err = b.bindWildcard()
	} else {
		err = b.bindAddress()
	}
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(b.host, b.port)), err
}

func (b *binder) bindAddress() error {
	l := b.listener
	h, err := acquireHub(l.settings, b.host)
	if err != nil {
		return err
	}
	defer h.release()
	if !l.acceptTCP {
		b.host, err = b.bindAdapter(h, b.host, l.stop)
		return err
	}
	if b.socket, err = b.bindSocket(b.host); err != nil {
		return err
	}
	b.host = addressOf(b.socket.Addr()).Addr()
	switch h.adapter.Provider() {
	case providerSHM:
		_, err = b.bindAdapter(h, b.host, nil)
	case providerIBV, providerNDSPI:
		err = b.followDevices(true)
	}
	return err
}

func (b *binder) bindWildcard() (err error) {
	s := b.listener.settings
	if s.allows(providerIWARP) || b.listener.acceptTCP {
		if b.socket, err = b.bindSocket(b.host); err != nil {
			return err
		}
	}
	if s.allows(providerSHM) {
		b.unboundSHM = slices.DeleteFunc([]netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}, b.excludes)
		wanted := len(b.unboundSHM)
		err := b.bindSharedMemory()
		isForbidden, isAllThereIs := nd.StatusOf(err) == nd.AccessViolation, s.provider == providerSHM && len(b.unboundSHM) == wanted
		if err != nil && (isAllThereIs || !isAbsent(err) && !isForbidden) {
			return err
		}
	}
	if drivesDevices(s.provider) || s.provider == "" && runtime.GOOS == "linux" { // elsewhere none can come, and watching would poll
		return b.followDevices(drivesDevices(s.provider))
	}
	return nil
}

// bindSharedMemory listens on the wildcards that shm lacks as yet.
func (b *binder) bindSharedMemory() error {
	for len(b.unboundSHM) > 0 {
		h, err := acquireHub(b.listener.settings.on(providerSHM), loopbackV4)
		if err == nil {
			_, err = b.bindAdapter(h, b.unboundSHM[0], nil)
			h.release()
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

// bindAdapter listens on an address of h's adapter, or on its wildcard. It calls
// ended, unless that is nil, with the reason why it takes no more requests.
func (b *binder) bindAdapter(h *hub, host netip.Addr, ended func(error)) (netip.Addr, error) {
	requests, local, err := listenOn(h, netip.AddrPortFrom(host, b.port))
	if err != nil {
		return host, err
	}
	b.keepPort(local)
	h.retain()
	b.listener.serving.Go(func() {
		defer h.release()
		defer requests.Close()
		if err := b.listener.serveRequests(h, requests); ended != nil {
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

func listenOn(h *hub, local netip.AddrPort) (*cm.Listener, netip.AddrPort, error) {
	requests, err := h.adapter.CreateListener()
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
		return nil, &nd.Error{Status: systemStatus(err), Detail: "cannot take the TCP port", Err: errors.Unwrap(err)}
	}
	socket := listener.(*net.TCPListener)
	b.keepPort(addressOf(socket.Addr()))
	l.serving.Go(func() { l.serveSocket(socket) })
	if l.settings.allows(providerIWARP) {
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
