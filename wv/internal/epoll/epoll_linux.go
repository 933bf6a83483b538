// Package epoll watches the sockets of the software providers. Go's own poller
// will not do: it wakes a thread for every packet, also while a program spins on
// the socket, and offers no way to look at many sockets without sleeping. So each
// adapter uses an epoll instance, and a goroutine parks on that in Go's poller.
package epoll

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/spin"
)

// Events is a set of conditions of a socket. Errors are always watched.
type Events uint32

// The conditions.
const (
	Readable Events = unix.EPOLLIN
	Writable Events = unix.EPOLLOUT
	HungUp   Events = unix.EPOLLRDHUP // the peer has closed its half, perhaps after data
	Broken   Events = unix.EPOLLERR | unix.EPOLLHUP
)

// BatchSize is how many connections are served at a time. The goroutines that they wake can then
// run while their buffers are still in the cache. A server with 2,000 connections gains a tenth over 64.
const BatchSize = 16

type batch [BatchSize]unix.EpollEvent

// Doorbells are sources of work in shared memory. One becomes active with a socket's event,
// and must then be polled until it is armed again.
type Doorbells interface {
	IsActive() bool
	// Serve does the work of the active doorbells. If arms is true, it arms them first.
	Serve(arms bool) (moved bool)
}

// A Poller is an epoll instance, with its goroutine.
type Poller struct {
	fd   int
	file *os.File
	done chan struct{}

	doorbells Doorbells // may be nil
	budget    spin.Budget
	isAwake   atomic.Bool  // the goroutine will arm the doorbells before it sleeps
	lookedAt  atomic.Int64 // when the sockets were last looked at

	checking sync.Mutex // guards checked and closed
	checked  batch
	closed   bool

	mu       sync.RWMutex // guards handlers
	handlers map[int32]func()
}

// Open returns a poller that runs until Close. Doorbells may be nil.
func Open(doorbells Doorbells) (*Poller, error) {
	poller, err := start(doorbells)
	if err != nil {
		return nil, fault.System(err, "cannot create an epoll instance")
	}
	return poller, nil
}

func start(doorbells Doorbells) (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil { // so that os.NewFile hands it to Go's poller
		_ = unix.Close(fd)
		return nil, err
	}
	p := &Poller{doorbells: doorbells, fd: fd, file: os.NewFile(uintptr(fd), "epoll"), done: make(chan struct{}), handlers: map[int32]func(){}}
	raw, err := p.file.SyscallConn()
	if err != nil {
		_ = p.file.Close()
		return nil, err
	}
	background.Go(func() { p.run(raw) })
	return p, nil
}

// roundsPerYield keeps a socket that is always ready from holding up the goroutines that it wakes.
const roundsPerYield = 4

func (p *Poller) run(raw syscall.RawConn) {
	defer close(p.done)
	events, sleptAt := new(batch), spin.Now()
	poll := func() bool { return p.poll(events) }
	serve := func(uintptr) bool {
		p.budget.Slept(spin.Now() - sleptAt)
		p.isAwake.Store(true)
		for rounds := 1; poll(); rounds++ {
			for p.budget.Linger(poll) { //nolint:revive // Linger does the work
			}
			if rounds%roundsPerYield == 0 {
				spin.Yield()
			}
		}
		p.isAwake.Store(false)
		p.armDoorbells()
		sleptAt = spin.Now()
		return false
	}
	for errors.Is(raw.Read(serve), os.ErrDeadlineExceeded) { // which is how Wake gets here
		_ = p.file.SetReadDeadline(time.Time{})
	}
}

func (p *Poller) poll(events *batch) (moved bool) {
	p.lookedAt.Store(int64(spin.Now()))
	moved = p.dispatch(events) > 0
	return p.hasActiveDoorbells() && p.doorbells.Serve(false) || moved
}

func (p *Poller) hasActiveDoorbells() bool { return p.doorbells != nil && p.doorbells.IsActive() }

func (p *Poller) armDoorbells() {
	if p.hasActiveDoorbells() {
		p.doorbells.Serve(true)
	}
}

// Wake is for a doorbell that has become active without an event. Any lock may be held.
func (p *Poller) Wake() { _ = p.file.SetReadDeadline(time.Unix(1, 0)) }

// Close stops the poller. No handler may call it.
func (p *Poller) Close() {
	p.checking.Lock()
	p.closed = true
	p.checking.Unlock()
	_ = p.file.Close()
	<-p.done
}

// lookInterval is how long Check skips the sockets after a look at them, while doorbells
// are active. Many goroutines that each call Check then share one system call.
const lookInterval = 20 * time.Microsecond

// Check runs the handlers of the sockets that are ready, on the caller's
// goroutine, and reports whether there were any. It may follow Close.
func (p *Poller) Check() bool {
	if p.isAwake.Load() && p.hasActiveDoorbells() && spin.Now()-time.Duration(p.lookedAt.Load()) < lookInterval {
		return p.doorbells.Serve(false)
	}
	if !p.checking.TryLock() {
		return false
	}
	defer p.checking.Unlock()
	moved := !p.closed && p.poll(&p.checked)
	if !p.isAwake.Load() {
		p.armDoorbells()
	}
	return moved
}

func (p *Poller) dispatch(events *batch) int {
	// With no timeout the call can be neither interrupted nor slow.
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd),
		uintptr(unsafe.Pointer(events)), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	for _, event := range events[:n] {
		p.mu.RLock()
		handle := p.handlers[event.Fd]
		p.mu.RUnlock()
		if handle != nil {
			handle()
		}
	}
	return int(n)
}

// A Watch is one socket in the poller. Its user's lock guards it.
type Watch struct {
	poller *Poller
	fd     int32
	armed  Events
	paused bool
}

// Watch adds a socket. Handle is called for as long as one of the conditions of the last Arm
// holds. It may also be called for no reason.
func (p *Poller) Watch(fd int, handle func()) (Watch, error) {
	w := Watch{poller: p, fd: int32(fd)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := w.control(unix.EPOLL_CTL_ADD, disarmed); err != nil {
		return Watch{}, fault.System(err, "cannot watch a socket")
	}
	p.handlers[w.fd] = handle
	return w, nil
}

// disarmed still reports a broken socket, but only once.
const disarmed Events = unix.EPOLLONESHOT

func (w *Watch) control(op int, events Events) error {
	event := unix.EpollEvent{Events: uint32(events), Fd: w.fd}
	return unix.EpollCtl(w.poller.fd, op, int(w.fd), &event)
}

// Arm sets the conditions.
func (w *Watch) Arm(events Events) {
	if events |= Broken; events != w.armed {
		w.armed = events
		_ = w.control(unix.EPOLL_CTL_MOD, events) // allocates nothing, so it cannot fail
	}
}

// Disarm lasts until the next Arm.
func (w *Watch) Disarm() {
	if w.armed != 0 {
		w.armed = 0
		_ = w.control(unix.EPOLL_CTL_MOD, disarmed)
	}
}

// Pause takes the socket out of the poller, which spares each packet a callback.
func (w *Watch) Pause() {
	w.armed, w.paused = 0, w.control(unix.EPOLL_CTL_DEL, 0) == nil || w.paused
}

// Resume undoes a Pause, if there was one.
func (w *Watch) Resume() error {
	if w.paused {
		if err := w.control(unix.EPOLL_CTL_ADD, disarmed); err != nil {
			return fault.System(err, "cannot watch the socket again")
		}
		w.paused = false
	}
	return nil
}

// Remove ends the watch, before the socket is closed.
func (w *Watch) Remove() {
	w.poller.mu.Lock()
	defer w.poller.mu.Unlock()
	delete(w.poller.handlers, w.fd)
	_ = w.control(unix.EPOLL_CTL_DEL, 0)
}

// Probe returns which of the conditions hold for fd now, Broken included.
func Probe(fd int, events Events) Events {
	probe := unix.PollFd{Fd: int32(fd), Events: int16(events)} // poll and epoll agree on these bits
	var now unix.Timespec
	_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&probe)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
	return Events(probe.Revents)
}
