package spin

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestYieldRunsGoroutinesThatTheNetworkHasWoken(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer func(old func(time.Duration) load) { loadAt = old }(loadAt)
	loadAt = schedulersLoadAt
	Retain()
	defer Release()
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	defer in.Close()
	var served atomic.Int32
	go func() {
		for _, err := out.Read(make([]byte, 1)); err == nil; _, err = out.Read(make([]byte, 1)) {
			served.Add(1)
		}
	}()
	const rounds = 20
	prompt := 0
	for range rounds {
		before := served.Load()
		runtime.Gosched() // so that the reader sleeps
		if _, err := in.Write([]byte{0}); err != nil {
			t.Fatal(err)
		}
		for range 5 { // which take far less than the 10 ms after which Go looks by itself
			netpoll.due.Store(0)
			scheduler.nextLook.Store(0)
			Yield()
		}
		if served.Load() > before {
			prompt++
		}
	}
	if prompt < rounds/2 { // Another thread may take an event, and then lose its core.
		t.Fatalf("the reader ran in %d of %d rounds", prompt, rounds)
	}
}
