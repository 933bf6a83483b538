package iwarp

import (
	"cmp"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/netif"
)

// No socket can be bound to just 127.0.0.0/8. A TCP wildcard that is bound to the loopback
// interface gets exactly those clients, but the kernel then refuses its port on every other
// address. So when this process listens on another address, both sockets allow port sharing
// during that call. They forbid it again afterwards, so a port in use is still reported.

// sharers holds this process's sockets for 127.0.0.0/8, and those that share a port with one.
var sharers = struct {
	sync.Mutex
	sockets map[netip.AddrPort]*sharedSocket
}{sockets: map[netip.AddrPort]*sharedSocket{}}

type sharedSocket struct {
	*net.TCPListener
	address netip.AddrPort
}

func (s *sharedSocket) Close() error {
	sharers.Lock()
	defer sharers.Unlock()
	delete(sharers.sockets, s.address)
	return s.TCPListener.Close()
}

// listen takes the port at address, where 0.0.0.0 stands for 127.0.0.0/8.
func (d *device) listen(address netip.AddrPort) (_ net.Listener, err error) {
	sharers.Lock()
	defer sharers.Unlock()
	var socket *net.TCPListener
	switch wildcard := sharers.sockets[netip.AddrPortFrom(netip.IPv4Unspecified(), address.Port())]; {
	case sharers.sockets[address] != nil: // The kernel would not notice.
		return nil, errPortInUse
	case address.Addr().IsUnspecified():
		socket, err = d.listenTCP(address, tieToLoopback)
	case wildcard != nil && address.Addr().Is4():
		socket, err = d.listenBeside(wildcard, address)
	default:
		return d.listenTCP(address, nil)
	}
	if err != nil {
		return nil, err
	}
	sharers.sockets[address] = &sharedSocket{socket, address}
	return sharers.sockets[address], nil
}

func (d *device) listenBeside(wildcard *sharedSocket, address netip.AddrPort) (*net.TCPListener, error) {
	sharePort(wildcard, true)
	defer sharePort(wildcard, false)
	socket, err := d.listenTCP(address, func(raw syscall.RawConn) error { return setSharing(raw, true) })
	if err == nil {
		sharePort(socket, false)
	}
	return socket, err
}

func tieToLoopback(raw syscall.RawConn) error {
	const loopbackIndex = 1
	var refusal error
	err := raw.Control(func(fd uintptr) { refusal = unix.BindToDevice(int(fd), netif.ZoneName(loopbackIndex)) })
	if refusal == unix.EPERM { //nolint:errorlint // It is a bare errno.
		refusal = unix.EADDRNOTAVAIL // It takes privilege before Linux 5.7.
	}
	return cmp.Or(err, refusal)
}

// sharePort cannot fail on a socket that is open.
func sharePort(socket syscall.Conn, on bool) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = setSharing(raw, on)
	}
}

func setSharing(raw syscall.RawConn, on bool) error {
	return raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, int(bit(on, 1)))
	})
}
