//go:build windows && !386

package ndspi

import (
	"context"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

var getQueuedCompletionStatus = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetQueuedCompletionStatus")

// A completionPort finishes the overlapped calls of one adapter. Its goroutine is
// the only one that waits in the system.
type completionPort struct {
	file    windows.Handle // the adapter's overlapped file
	handle  windows.Handle
	stopped chan struct{}

	mu    sync.Mutex                  // guards calls
	calls map[uintptr]*overlappedCall // by the address of the OVERLAPPED
}

// An overlappedCall is a call that may finish after it has returned. Its object
// must not be released before then.
type overlappedCall struct {
	overlapped windows.Overlapped
	object     *object
	pins       runtime.Pinner // for the OVERLAPPED, and for what the arguments name

	mu        sync.Mutex // guards the next two, and status until the call has finished
	isCalling bool       // the vendor may wait in the call, so the lock is not held meanwhile
	hadPacket bool       // while isCalling
	status    nd.Status
	finished  chan struct{}
	repeats   bool // finished gets one value for each call, and is never closed
}

// newCompletionPort takes over file, even if it fails.
func newCompletionPort(file windows.Handle) (*completionPort, error) {
	handle, err := windows.CreateIoCompletionPort(file, 0, 0, 0)
	if err != nil {
		_ = windows.CloseHandle(file) // The failure to make the port is the one to report.
		return nil, fault.System(err, "cannot attach the adapter's overlapped file to a completion port")
	}
	p := &completionPort{file: file, handle: handle, stopped: make(chan struct{}), calls: map[uintptr]*overlappedCall{}}
	background.Go(p.run)
	return p, nil
}

// start makes an overlapped call. The function arguments returns the arguments that precede
// the OVERLAPPED, and may be nil.
func (p *completionPort) start(o *object, method ndabi.Method, arguments func(*runtime.Pinner) []uintptr) *overlappedCall {
	c := &overlappedCall{object: o, finished: make(chan struct{}), isCalling: true}
	var all []uintptr
	if arguments != nil {
		all = arguments(&c.pins)
	}
	p.returned(c, o.call(method, append(all, p.add(c))...))
	return c
}

func (p *completionPort) add(c *overlappedCall) (overlapped uintptr) {
	overlapped = pin(&c.pins, &c.overlapped)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[overlapped] = c
	return overlapped
}

// newRepeatedCall returns a call that repeat can make time and again without allocating, until forget.
func (p *completionPort) newRepeatedCall(o *object) *overlappedCall {
	c := &overlappedCall{object: o, finished: make(chan struct{}, 1), repeats: true}
	p.add(c)
	return c
}

// repeat makes a call whose last one has been awaited.
func (p *completionPort) repeat(c *overlappedCall, method ndabi.Method, argument uintptr) {
	c.mu.Lock()
	c.overlapped, c.isCalling = windows.Overlapped{}, true
	c.mu.Unlock()
	p.returned(c, c.object.call(method, argument, address(&c.overlapped)))
}

// returned takes what the vendor's method has returned.
func (p *completionPort) returned(c *overlappedCall, status nd.Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if status == nd.Pending && c.hadPacket {
		status = c.result()
	}
	c.isCalling, c.hadPacket = false, false
	p.record(c, status)
}

func (c *overlappedCall) result() nd.Status {
	return c.object.call(ndabi.GetOverlappedResult, address(&c.overlapped), 0)
}

// values is for start, where no argument names Go memory.
func values(arguments ...uintptr) func(*runtime.Pinner) []uintptr {
	return func(*runtime.Pinner) []uintptr { return arguments }
}

// record finishes a call unless it is pending. The call's lock is held.
func (p *completionPort) record(c *overlappedCall, status nd.Status) {
	if c.status = status; status == nd.Pending {
		return
	}
	if c.repeats {
		c.finished <- struct{}{}
		return
	}
	p.forget(c)
	close(c.finished)
}

func (p *completionPort) forget(c *overlappedCall) {
	p.mu.Lock()
	delete(p.calls, address(&c.overlapped))
	p.mu.Unlock()
	c.pins.Unpin()
}

func (p *completionPort) run() {
	defer close(p.stopped)
	var pins runtime.Pinner
	defer pins.Unpin()
	// A packet may name memory that Go has freed, so that must not become a pointer.
	var bytes, key, overlapped uintptr
	arguments := []uintptr{uintptr(p.handle), pin(&pins, &bytes), pin(&pins, &key), pin(&pins, &overlapped), windows.INFINITE}
	for {
		overlapped = 0
		// The error is the call's, and less exact than what GetOverlappedResult tells.
		_, _, _ = syscall.SyscallN(getQueuedCompletionStatus.Addr(), arguments...)
		if overlapped == 0 {
			return
		}
		p.mu.Lock()
		c := p.calls[overlapped]
		p.mu.Unlock()
		if c != nil {
			p.check(c)
			runtime.Gosched() // The next wait would keep this processor from the goroutine that was woken.
		}
	}
}

// check asks the vendor whether a call has finished. A packet is only a hint: a call that
// finished at once may also have queued one, and another call may be using its address by now.
func (p *completionPort) check(c *overlappedCall) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCalling {
		c.hadPacket = true
	} else if c.status == nd.Pending {
		p.record(c, c.result())
	}
}

// close follows the last call.
func (p *completionPort) close() {
	if windows.PostQueuedCompletionStatus(p.handle, 0, 0, nil) == nil {
		<-p.stopped
	}
	_ = windows.CloseHandle(p.handle) // which also ends a wait
	_ = windows.CloseHandle(p.file)
}

// done returns a channel that is closed once the call has finished. A nil call never does.
func (c *overlappedCall) done() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.finished
}

// await returns the outcome, after canceling the call if ctx ends first.
func (c *overlappedCall) await(ctx context.Context) nd.Status {
	select {
	case <-c.finished:
	case <-ctx.Done():
		c.cancel()
	}
	return c.status
}

// cancel returns once the call, which may be nil, has finished. It ends the object's other calls too.
func (c *overlappedCall) cancel() {
	if c == nil {
		return
	}
	select {
	case <-c.finished:
	default:
		_ = c.object.call(ndabi.CancelOverlappedRequests) // It may fail if the call has just finished.
		<-c.finished
	}
}
