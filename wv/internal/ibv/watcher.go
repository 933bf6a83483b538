//go:build linux

package ibv

import (
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/background"
)

// A watcher is a goroutine that waits for a library's descriptor on Go's poller.
type watcher struct {
	file    *os.File // a duplicate, since the library closes its own
	conn    syscall.RawConn
	running sync.WaitGroup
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

// start calls take now and whenever the descriptor becomes readable, until stop.
// Take must leave nothing unread.
func (w *watcher) start(take func()) {
	background.GoIn(&w.running, func() {
		_ = w.conn.Read(func(uintptr) bool { // It fails once the file is closed.
			take()
			return false
		})
	})
}

// stop returns once the goroutine has ended. The watcher may be nil.
func (w *watcher) stop() {
	if w != nil {
		w.file.Close()
		w.running.Wait()
	}
}
