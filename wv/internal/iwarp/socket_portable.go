//go:build !linux || ndportable

package iwarp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/wv/internal/pollset"
)

// This socket moves its bytes with package net. While it has traffic, two goroutines
// block on the connection and pass the bytes through buffers, which grow with the traffic.
// Only what the kernel cannot take at once is left to the writing one.
// An idle socket has neither, and waits in its adapter's poll set. The tag ndportable
// selects it on Linux, for tests.

const (
	portableBuffer      = 64 << 10
	firstReadBuffer     = 2 << 10
	portableSegmentSize = 1440 // fits Ethernet, also under IPv6
	// A socket is idle after one to two such periods without traffic.
	idlePeriod = 500 * time.Millisecond
)

type poller struct{ idle pollset.Set }

func openPoller() (*poller, error) { return new(poller), nil }

// Check has nothing to do, because a socket with traffic has its own goroutines.
func (*poller) Check() bool { return false }
func (p *poller) Close()    { p.idle.Wait() }

type socket struct {
	conn   net.Conn
	notify func()
	poller *poller
	watch  pollset.Watch
	// Each is done when its pump has stopped.
	reading, flushed sync.WaitGroup

	mu         sync.Mutex // guards the rest, and conn's read deadline until detach
	changed    sync.Cond
	armed      interest
	isArmed    bool
	detached   bool
	isIdle     bool
	hadTraffic bool // in this period
	hasPumpOut bool
	writing    int    // bytes that the writing pump has taken, and not got rid of
	isCutOff   bool   // nothing more can be written, and the reading pump will tell why
	arrived    []byte // the part of the reading pump's buffer that is ours
	queued     []byte // for the writing pump

	readErr, writeErr error
}

// newSocket takes over conn. It calls notify once after each arm.
func newSocket(p *poller, conn net.Conn, notify func()) (*socket, error) {
	s := &socket{conn: conn, notify: notify, poller: p, isIdle: true}
	s.changed.L, s.watch.Notify = &s.mu, s.wake
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { s.watch.Socket = fd })
	}
	if err == nil {
		err = allowSendNow(s.watch.Socket)
	}
	if err != nil {
		return nil, fault.System(err, "cannot take over the socket")
	}
	s.wake()
	return s, nil
}

func (s *socket) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteTraffic()
}

// noteTraffic starts the pumps of an idle socket.
func (s *socket) noteTraffic() {
	s.hadTraffic = true
	if !s.isIdle || s.detached {
		return
	}
	s.isIdle = false
	s.poller.idle.Remove(&s.watch)
	s.startPeriod()
	s.reading.Go(s.pumpIn)
	if !s.hasPumpOut { // it may not have seen that the socket was idle
		s.hasPumpOut = true
		s.flushed.Go(s.pumpOut)
	}
}

func (s *socket) startPeriod() {
	s.hadTraffic = false
	_ = s.conn.SetReadDeadline(time.Now().Add(idlePeriod))
}

// endPeriod makes the socket idle if the period had no traffic, or else starts another.
func (s *socket) endPeriod() {
	busy := s.hadTraffic || s.writing > 0 || len(s.queued) > 0 || len(s.arrived) > 0
	if busy || s.poller.idle.Add(&s.watch) != nil { // short of descriptors, the pumps do as well
		s.startPeriod()
		return
	}
	s.isIdle, s.arrived, s.queued = true, nil, nil
	s.changed.Broadcast()
}

func (s *socket) pumpIn() {
	var buffer []byte
	for more := true; more; {
		n, err := s.conn.Read(s.room(&buffer))
		if errors.Is(err, io.EOF) {
			err = s.explainEnd()
		}
		more = s.noteRead(n, err)
	}
}

// room returns the part of the pump's buffer that follows the arrived bytes. Once that is
// used up it starts over, in a larger buffer if it may.
func (s *socket) room(buffer *[]byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.arrived) == cap(s.arrived) {
		if len(*buffer) < portableBuffer {
			*buffer = make([]byte, max(2*len(*buffer), firstReadBuffer))
		}
		s.arrived = append((*buffer)[:0], s.arrived...)
	}
	return s.arrived[len(s.arrived):cap(s.arrived)]
}

// noteRead takes the outcome of a read into the room, and reports whether to read on.
// It waits while the largest buffer is full.
func (s *socket) noteRead(n int, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrived = s.arrived[:len(s.arrived)+n]
	s.hadTraffic = s.hadTraffic || n > 0
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		s.readErr = err
	} else if !s.detached {
		s.endPeriod()
	}
	s.announce()
	for len(s.arrived) == portableBuffer && !s.detached {
		s.changed.Wait()
	}
	return s.readErr == nil && !s.detached && !s.isIdle
}

// explainEnd tells the peer's close from an error that the writing pump took.
func (s *socket) explainEnd() error {
	if isConnected(s.conn, syscall.Getpeername) {
		return io.EOF
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.writing > 0 && s.writeErr == nil && !s.isCutOff { // not for long, on a dead connection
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
	for s.writeErr == nil && !s.isCutOff {
		for len(s.queued) == 0 {
			if s.detached || s.isIdle {
				s.hasPumpOut = false
				return
			}
			s.changed.Wait()
		}
		writing, s.queued, s.writing = s.queued, writing[:0], len(s.queued)
		s.announce()
		s.mu.Unlock()
		_, err := s.conn.Write(writing)
		s.mu.Lock()
		// Under Wine the peer's close ends a pending write with no bytes and no error.
		if s.isCutOff = errors.Is(err, io.ErrUnexpectedEOF); s.isCutOff {
			err = nil
		}
		if s.writeErr = err; err == nil && !s.isCutOff {
			s.writing = 0
			s.announce()
		}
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
		i&wantFlush != 0 && s.writing+len(s.queued) == 0 ||
		i&wantWrite != 0 && len(s.queued) < portableBuffer && !s.isCutOff
}

func (s *socket) arm(i interest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed, s.isArmed = i, true
	s.announce()
	return nil
}

func (s *socket) disarm()  {}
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

func (s *socket) read(room []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.arrived) == 0 {
		return 0, s.readErr
	}
	n = copy(room, s.arrived)
	s.arrived = s.arrived[n:]
	s.changed.Broadcast()
	return n, nil
}

func (s *socket) write(pieces [][]byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr != nil || s.isCutOff {
		return 0, s.writeErr
	}
	queued := s.queued
	if addrspace.Faults(func() {
		for _, piece := range pieces {
			queued = append(queued, piece[:min(len(piece), portableBuffer-len(queued))]...)
		}
	}) {
		return 0, syscall.EFAULT // as from the kernel
	}
	n = len(queued) - len(s.queued)
	if s.writing == 0 && n > 0 { // what the kernel has outlives this process
		sent, err := sendNow(s.watch.Socket, queued)
		if err != nil {
			s.writeErr = os.NewSyscallError("write", err)
			return 0, s.writeErr
		}
		queued = append(queued[:0], queued[sent:]...)
	}
	s.queued = queued
	s.noteTraffic()
	if len(queued) > 0 {
		s.changed.Broadcast()
	}
	return n, nil
}

// held returns how much of what write has taken is not with the kernel yet.
func (s *socket) held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writing + len(s.queued)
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

func (s *socket) detach() func(ctx context.Context, farewell []byte, await func(io.Reader) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.detached, s.isArmed = true, false
	s.poller.idle.Remove(&s.watch)
	_ = s.conn.SetReadDeadline(time.Time{})
	s.changed.Broadcast()
	return func(ctx context.Context, farewell []byte, await func(io.Reader) error) error {
		defer s.flushed.Wait()
		defer s.reading.Wait()
		return closeInOrder(ctx, flushing{s.conn, s}, s.closeWrite, farewell, await)
	}
}

func (s *socket) closeWrite() {
	s.flushed.Wait()
	if tcp, ok := s.conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
}

// flushing is the connection, with reads and writes that come after the pump's.
type flushing struct {
	net.Conn
	socket *socket
}

// Read returns what the pump has read first.
func (f flushing) Read(b []byte) (int, error) {
	f.socket.reading.Wait()
	if n, err := f.socket.read(b); n > 0 || err != nil {
		return n, err
	}
	n, err := f.Conn.Read(b)
	if errors.Is(err, io.EOF) {
		err = f.socket.explainEnd()
	}
	return n, err
}

func (f flushing) Write(b []byte) (int, error) {
	f.socket.flushed.Wait()
	return f.Conn.Write(b)
}

func prepareDial(syscall.RawConn, uint16) error { return nil }

func isAddressTaken(error) bool { return false }
