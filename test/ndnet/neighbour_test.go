package ndnet

import (
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// These tests are of a connection that shares one processor with other goroutines. They count
// the work of that process, which a loaded machine slows down as a whole.

// echoBesideProbes echoes, and now and then makes a TCP socket of its own readable. It reports
// the median of the echoes that it makes before that socket's goroutine has run.
func echoBesideProbes(conn net.Conn, _ []int) error {
	runtime.GOMAXPROCS(1)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	prober, dialErr := net.Dial("tcp", l.Addr().String())
	probed, err := l.Accept()
	if err = errors.Join(dialErr, err); err != nil {
		return err
	}
	var answered atomic.Int64
	go func() {
		for _, err := io.CopyN(io.Discard, probed, 1); err == nil; _, err = io.CopyN(io.Discard, probed, 1) {
			answered.Add(1)
		}
	}()
	message := make([]byte, 64)
	echo := func() {
		if err == nil {
			_, err = io.ReadFull(conn, message)
		}
		if err == nil {
			_, err = conn.Write(message)
		}
	}
	const probes, warmUp = 31, 2 * time.Millisecond
	echoes, times := make([]int, probes), make([]time.Duration, probes)
	for i := range probes {
		for start := time.Now(); time.Since(start) < warmUp; {
			echo()
		}
		began := time.Now()
		_, _ = prober.Write([]byte{1}) // or else the test hangs
		for ; answered.Load() == int64(i) && err == nil; echoes[i]++ {
			echo()
		}
		times[i] = time.Since(began)
	}
	slices.Sort(echoes)
	slices.Sort(times)
	report(echoes[probes/2], times[probes/2])
	return err
}

// Go looks at the network every 10 ms if nothing else has it look, which is thousands of echoes.
func TestHealthProbeIsAnsweredBesideABusyClient(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		l := on.listen(t)
		server := on.startPeer(t, l, "echo beside probes", 1)
		conn, message := accept(t, l), make([]byte, 64)
		for err := error(nil); err == nil; { // until the server leaves
			if _, err = conn.Write(message); err == nil {
				_, err = io.ReadFull(conn, message)
			}
		}
		if echoes := server.readReport(t, "echoes while a probe waited"); echoes > 2500 {
			t.Errorf("a probe waited for %d echoes", echoes)
		}
	})
}

// readBesideWork reads so many bytes, and reports how many time slices others have had meanwhile.
func readBesideWork(conn net.Conn, numbers []int) error {
	runtime.GOMAXPROCS(1)
	var running, slices atomic.Int64
	for id := range int64(4) {
		go func() {
			for {
				if running.Load() != id {
					running.Store(id)
					slices.Add(1)
				}
			}
		}()
	}
	began := time.Now()
	_, err := conn.Write([]byte{1})
	if err == nil {
		_, err = io.CopyN(io.Discard, conn, int64(numbers[0]))
	}
	report(int(slices.Load()), time.Since(began))
	return err
}

// A reader that got one batch of 15 messages for each of its turns would wait for more time
// slices than a quarter of the Writes.
func TestSmallWritesReachAReaderBesideComputingGoroutines(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		writes, size := 8000, 100
		if on.usesCredits() { // With those the reader also loses turns while the writer lacks a core.
			writes = 1600
		}
		limit := writes / 5
		if on.IsDevice() { // An emulated writer always does, so this only shows that all arrive.
			writes = 200
		}
		l := on.listen(t)
		reader := on.startPeer(t, l, "read beside work", 1, writes*size)
		conn := accept(t, l)
		created(conn.Read(make([]byte, 1)))(t)
		for range writes {
			write(t, conn, make([]byte, size))
		}
		if slices := reader.readReport(t, "time slices"); slices > limit {
			t.Errorf("the reader waited for %d time slices of others", slices)
		}
	})
}
