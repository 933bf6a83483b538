package epoll

import (
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// busyDoorbells are always active, and keep the poller's goroutine from its sockets once it serves them.
type busyDoorbells struct {
	isEntered atomic.Bool
	entered   chan struct{}
	release   chan struct{}
}

func (*busyDoorbells) IsActive() bool { return true }

func (b *busyDoorbells) Serve(bool) bool {
	if !b.isEntered.Swap(true) {
		close(b.entered)
		<-b.release
	}
	return false
}

func TestACheckServesSocketsWhileTheGoroutineIsAtTheDoorbells(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	bells := &busyDoorbells{entered: make(chan struct{}), release: make(chan struct{})}
	p, err := Open(bells)
	must(err)
	defer p.Close()
	defer close(bells.release)
	<-bells.entered

	ready, err := unix.Eventfd(1, unix.EFD_CLOEXEC)
	must(err)
	defer unix.Close(ready)
	var served atomic.Bool
	watch, err := p.Watch(ready, func() { served.Store(true) })
	must(err)
	defer watch.Remove()
	watch.Arm(Readable)
	time.Sleep(2 * lookInterval)
	if p.Check(); !served.Load() {
		t.Fatal("the socket was left out")
	}
}
