//go:build linux

package ibv

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A watcher is a goroutine that waits for a library's descriptor on Go's poller.
type watcher struct {
	file *os.File // a duplicate, since the library closes its own
	conn syscall.RawConn
	done chan struct{}
}

// newWatcher makes fd non-blocking.
func newWatcher(fd int32) (*watcher, error) {
	if err := unix.SetNonblock(int(fd), true); err != nil {
		return nil, err
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	w := &watcher{file: os.NewFile(uintptr(duplicate), "rdma events")}
	if w.conn, err = w.file.SyscallConn(); err != nil {
		w.file.Close()
		return nil, err
	}
	return w, nil
}

// start runs loop, which must return once a wait fails for good.
func (w *watcher) start(loop func()) {
	w.done = make(chan struct{})
	go func() {
		defer close(w.done)
		loop()
	}()
}

// wait calls take now and whenever the descriptor has news, until take reports
// true. To report false, take must have left nothing unread.
func (w *watcher) wait(take func(uintptr) bool) error { return w.conn.Read(take) }

// stop returns once the goroutine has ended. The watcher may be nil.
func (w *watcher) stop() {
	if w == nil {
		return
	}
	w.file.Close()
	if w.done != nil {
		<-w.done
	}
}
