package spin

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

func yieldThread() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// A readyEvent is an eventfd in Go's network poller. Each write is an event, so it is never read.
type readyEvent struct {
	file       *os.File // nil without a descriptor
	raw        syscall.RawConn
	signal     func(fd uintptr) (done bool)
	isSignaled bool
}

var increment = [8]byte{1}

func (e *readyEvent) open() {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return
	}
	e.file = os.NewFile(uintptr(fd), "yield")
	e.raw, _ = e.file.SyscallConn() // fails only for a nil file
	e.signal = func(fd uintptr) bool {
		if e.isSignaled { // This is the second call, which follows the sleep.
			return true
		}
		e.isSignaled = true
		_, err := unix.Write(int(fd), increment[:])
		return err != nil
	}
}

func (e *readyEvent) await() {
	if e.isSignaled = false; e.file == nil || e.raw.Read(e.signal) != nil {
		runtime.Gosched()
	}
}

func (e *readyEvent) close() {
	if e.file != nil {
		_ = e.file.Close()
	}
	*e = readyEvent{}
}
