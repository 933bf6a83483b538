//go:build !linux || ndportable

package iwarp

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
)

// This socket needs only package net. Two goroutines block on the connection and
// pass the bytes through buffers. The tag ndportable selects it on Linux, for tests.

const (
	portableBuffer      = 64 << 10
	portableSegmentSize = 1440 // fits Ethernet, also under IPv6
)

// A poller has nothing to do, because each socket has its own goroutines.
type poller struct{}

func openPoller() (*poller, error) { return new(poller), nil }
func (*poller) Check() bool        { return false }
func (*poller) Close()             {}

type socket struct {
	conn   net.Conn
	notify func()
	// Each is done when its pump has stopped.
	reading, flushed sync.WaitGroup

	mu        sync.Mutex
	changed   sync.Cond
	armed     interest
	isArmed   bool
	detached  bool
	isWriting bool
	arrived   []byte // the part of the reading pump's buffer that is ours
	queued    []byte // for the writing pump

	readErr, writeErr error
}

func newSocket(_ *poller, conn net.Conn, notify func()) (*socket, error) {
	s := &socket{conn: conn, notify: notify}
	s.changed.L = &s.mu
	s.reading.Go(s.pumpIn)
	s.flushed.Go(s.pumpOut)
	return s, nil
}

func (s *socket) pumpIn() {
	buffer := make([]byte, portableBuffer)
	for end, ok := 0, true; ok; end %= len(buffer) {
		n, err := s.conn.Read(buffer[end:])
		if errors.Is(err, io.EOF) {
			err = s.explainEnd()
		}
		s.mu.Lock()
		s.arrived, s.readErr = buffer[end-len(s.arrived):end+n], err
		s.announce()
		for end += n; end == len(buffer) && len(s.arrived) > 0 && !s.detached; {
			s.changed.Wait()
		}
		ok = err == nil && !s.detached
		s.mu.Unlock()
	}
}

// explainEnd tells the peer's close from an error that the writing pump took.
func (s *socket) explainEnd() error {
	if isConnected(s.conn, syscall.Getpeername) {
		return io.EOF
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.isWriting { // not for long, on a dead connection
		s.changed.Wait()
	}
	if s.writeErr == nil || errors.Is(s.writeErr, syscall.EPIPE) {
		return io.EOF
	}
	return s.writeErr
}

// isConnected is generic because systems differ in the type of a descriptor.
func isConnected[FD ~int | ~uintptr](conn net.Conn, getpeername func(FD) (syscall.Sockaddr, error)) (connected bool) {
	if raw, err := conn.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, err := getpeername(FD(fd))
			connected = err == nil
		})
	}
	return connected
}

func (s *socket) pumpOut() {
	var writing []byte
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.writeErr == nil {
		for len(s.queued) == 0 {
			if s.detached {
				return
			}
			s.changed.Wait()
		}
		writing, s.queued, s.isWriting = s.queued, writing[:0], true
		s.announce()
		s.mu.Unlock()
		_, err := s.conn.Write(writing)
		s.mu.Lock()
		s.writeErr, s.isWriting = err, false
		s.changed.Broadcast()
	}
	s.announce()
}

func (s *socket) announce() {
	if s.isArmed && s.has(s.armed) {
		s.isArmed = false
		go s.notify()
	}
}

func (s *socket) has(i interest) bool {
	return s.writeErr != nil ||
		i&wantRead != 0 && (len(s.arrived) > 0 || s.readErr != nil) ||
		i&wantHangUp != 0 && s.readErr != nil ||
		i&wantWrite != 0 && len(s.queued) < portableBuffer
}

func (s *socket) arm(i interest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed, s.isArmed = i, true
	s.announce()
	return nil
}

func (s *socket) fired()   {}
func (s *socket) unwatch() {}

func (s *socket) ready(i interest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.has(i)
}

func (s *socket) broken() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readErr != nil && !errors.Is(s.readErr, io.EOF) {
		return s.readErr
	}
	return s.writeErr
}

func (s *socket) read(pieces [][]byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.arrived) == 0 {
		return 0, s.readErr
	}
	for _, piece := range pieces {
		copied := copy(piece, s.arrived)
		s.arrived, n = s.arrived[copied:], n+copied
	}
	s.changed.Broadcast()
	return n, nil
}

func (s *socket) peek(room []byte) (int, error) { return s.read([][]byte{room}) }

func (s *socket) write(pieces [][]byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	queued := s.queued
	if _, faulted := addrspace.Try(func() {
		for _, piece := range pieces {
			queued = append(queued, piece[:min(len(piece), portableBuffer-len(queued))]...)
		}
	}); faulted {
		return 0, syscall.EFAULT // as from the kernel
	}
	s.queued, n = queued, len(queued)-len(s.queued)
	s.changed.Broadcast()
	return n, nil
}

func (s *socket) segmentSize() int {
	if tcp, ok := s.conn.RemoteAddr().(*net.TCPAddr); ok && tcp.IP.IsLoopback() {
		return portableBuffer / 4
	}
	return portableSegmentSize
}

func (s *socket) limitBackoff(time.Duration) {}

// silentFor leaves unacknowledged data to TCP's own patience.
func (s *socket) silentFor(time.Duration) (owed, silent bool) { return false, false }

func (s *socket) detach() func(ctx context.Context, farewell []byte, await bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.detached, s.isArmed = true, false
	s.changed.Broadcast()
	return func(ctx context.Context, farewell []byte, await bool) {
		closeInOrder(ctx, flushing{s.conn, s}, s.closeWrite, farewell, await)
		s.reading.Wait()
		s.flushed.Wait()
	}
}

func (s *socket) closeWrite() {
	s.flushed.Wait()
	if tcp, ok := s.conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
}

// flushing is the connection, with writes that come after the pump's.
type flushing struct {
	net.Conn
	socket *socket
}

func (f flushing) Write(b []byte) (int, error) {
	f.socket.flushed.Wait()
	return f.Conn.Write(b)
}

func prepareDial(syscall.RawConn, uint16) error { return nil }

func isAddressTaken(error) bool { return false }
