//go:build unix

package pollset

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

type entry = unix.PollFd

func readable(socket uintptr) entry { return entry{Fd: int32(socket), Events: unix.POLLIN} }

func poll(entries []entry) error {
	if _, err := unix.Poll(entries, -1); !errors.Is(err, unix.EINTR) {
		return err
	}
	return nil
}

// A wakeup ends a poll. It is a pipe, of which neither end blocks.
type wakeup [2]int

func openWakeup() (w wakeup, err error) {
	syscall.ForkLock.RLock() // macOS has no pipe2
	defer syscall.ForkLock.RUnlock()
	if err := unix.Pipe(w[:]); err != nil {
		return w, err
	}
	for _, fd := range w {
		unix.CloseOnExec(fd)
		err = errors.Join(err, unix.SetNonblock(fd, true))
	}
	if err != nil {
		w.close()
	}
	return w, err
}

func (w wakeup) entry() entry { return readable(uintptr(w[0])) }
func (w wakeup) signal()      { _, _ = unix.Write(w[1], []byte{0}) }
func (w wakeup) reset()       { _, _ = unix.Read(w[0], []byte{0}) }
func (w wakeup) close()       { _, _ = unix.Close(w[0]), unix.Close(w[1]) }
