//go:build !ndportable

package iwarp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/wv/internal/epoll"
)

type poller = epoll.Poller

func openPoller() (*poller, error) { return epoll.Open(nil) }

// A socket is a TCP connection whose calls never block, so that they can skip the
// scheduler. The queue pair's lock guards it, except for ready.
type socket struct {
	fd     int
	watch  epoll.Watch
	outage outage
}

// newSocket takes over conn. It calls notify for as long as a condition holds that arm has named.
func newSocket(p *poller, conn net.Conn, notify func()) (_ *socket, err error) {
	s := new(socket)
	if s.fd, err = netif.Adopt(conn); err != nil {
		return nil, err
	}
	if s.watch, err = p.Watch(s.fd, notify); err != nil {
		_ = unix.Close(s.fd)
		return nil, err
	}
	return s, nil
}

func (i interest) events() (events epoll.Events) {
	if i&wantRead != 0 {
		events |= epoll.Readable
	}
	if i&wantWrite != 0 {
		events |= epoll.Writable
	}
	if i&wantHangUp != 0 {
		events |= epoll.HungUp
	}
	return events
}

func (s *socket) arm(i interest) error {
	if err := s.watch.Resume(); err != nil {
		return err
	}
	s.watch.Arm(i.events())
	return nil
}

func (s *socket) disarm() { s.watch.Disarm() }

// unwatch lasts until the next arm.
func (s *socket) unwatch() { s.watch.Pause() }

// ready does no harm if the descriptor has been closed or reused meanwhile.
func (s *socket) ready(i interest) bool { return epoll.Probe(s.fd, i.events()) != 0 }

// broken returns the socket's error without reading from it.
func (s *socket) broken() error {
	if epoll.Probe(s.fd, 0) == 0 {
		return nil
	}
	if errno, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR); err == nil && errno != 0 {
		return syscall.Errno(errno)
	}
	return unix.ECONNRESET
}

// read returns 0 if nothing has arrived.
func (s *socket) read(room []byte) (int, error) {
	n, errno := s.transfer(unix.SYS_RECVFROM, room)
	cpu.Sync()
	if n == 0 && errno == 0 {
		return 0, io.EOF
	}
	return transferred(n, errno)
}

// write returns how much of the pieces the kernel had room for.
func (s *socket) write(pieces [][]byte) (int, error) {
	cpu.Sync()
	if len(pieces) == 1 {
		return transferred(s.transfer(unix.SYS_SENDTO, pieces[0]))
	}
	const few = 16
	if len(pieces) <= few { // clearing the long vector would cost as much as a small copy
		return transferred(s.writeVector(pieces, make([]unix.Iovec, few)))
	}
	return transferred(s.writeVector(pieces, make([]unix.Iovec, maxPieces)))
}

func transferred(n uintptr, errno syscall.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	default:
		return 0, errno
	}
}

const transferFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

func (s *socket) transfer(call uintptr, piece []byte) (uintptr, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, uintptr(s.fd), uintptr(unsafe.Pointer(&piece[0])), uintptr(len(piece)), transferFlags, 0, 0)
	return n, errno
}

// held returns how much of what write has taken is not with the kernel yet.
func (s *socket) held() int { return 0 }

func (s *socket) writeVector(pieces [][]byte, vector []unix.Iovec) (uintptr, syscall.Errno) {
	for i, piece := range pieces {
		vector[i].Base = &piece[0]
		vector[i].SetLen(len(piece))
	}
	message := unix.Msghdr{Iov: &vector[0]}
	message.SetIovlen(len(pieces))
	n, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), transferFlags)
	return n, errno
}

func (s *socket) segmentSize() int {
	size, _ := unix.GetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_MAXSEG) // 0 gets the floor
	return size
}

// detach ends the socket's events, and returns what closes it in order.
func (s *socket) detach() func(ctx context.Context, farewell []byte, await func(io.Reader) error) error {
	s.watch.Remove()
	return func(ctx context.Context, farewell []byte, await func(io.Reader) error) error {
		closeWrite := func() { _ = unix.Shutdown(s.fd, unix.SHUT_WR) }
		return closeInOrder(ctx, os.NewFile(uintptr(s.fd), "iwarp"), closeWrite, farewell, await)
	}
}

// prepareDial lets a chosen port be used again while it is in TIME_WAIT. Without
// one it has the kernel pick at connect, not at bind, so that connections to
// different peers can share a port.
func prepareDial(raw syscall.RawConn, port uint16) error {
	return raw.Control(func(fd uintptr) {
		if port != 0 {
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
			return
		}
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
	})
}

// isAddressTaken reports whether a dial failed for want of a local port.
func isAddressTaken(err error) bool {
	var call *os.SyscallError
	return errors.As(err, &call) && call.Syscall == "connect" && errors.Is(err, unix.EADDRNOTAVAIL)
}
