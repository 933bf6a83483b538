package epoll

import (
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func TestASpinOnOnePollerGetsAnothersEventsServed(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	spun, err := Open()
	must(err)
	defer spun.Close()
	other, err := Open()
	must(err)
	defer other.Close()
	ready, err := unix.Eventfd(1, unix.EFD_CLOEXEC)
	must(err)
	defer unix.Close(ready)
	var served atomic.Int32
	watch, err := other.Watch(ready, func() { served.Add(1) })
	must(err)
	defer watch.Remove()

	for round := range int32(20) {
		watch.Fired()
		watch.Arm(Readable)
		open.due = 0
		if spun.Check() {
			t.Fatal("a poller did the work of another")
		}
		for range 100 { // far fewer than fit in the 10 ms after which Go looks by itself
			runtime.Gosched()
		}
		if served.Load() != round+1 {
			t.Fatalf("after %d events the handler has run %d times", round+1, served.Load())
		}
	}
}
