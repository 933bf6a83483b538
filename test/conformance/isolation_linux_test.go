package conformance

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The kernel counts page faults by thread. Writes to pages that were never touched
// therefore show which thread placed their data.
func TestPollDoesNoWorkOfAnotherAdapter(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		if target.IsDevice() {
			return // No thread of the program places the data.
		}
		const pagesPerWrite, writes = 64, 200
		ownFaults := int64(50) // of the polling thread, as when its stack grows
		if cpu.Race {
			ownFaults = 500 // the detector extends a thread's history 64 pages at a time
		}
		size := pagesPerWrite * unix.Getpagesize()
		untouched, err := unix.Mmap(-1, 0, writes*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		must(t, err)
		t.Cleanup(func() { must(t, unix.Munmap(untouched)) })
		_ = unix.Madvise(untouched, unix.MADV_NOHUGEPAGE) // It fails only where there are no huge pages.

		client, server := fixture.Pair(t, target, qp.Config{})
		source, sink := client.Filled(1, size), server.Register(untouched, fixture.AllRights)
		idle, _ := fixture.Pair(t, target, qp.Config{})

		ctx, stop := context.WithCancel(fixture.Context(t))
		defer stop()
		polling := make(chan struct{})
		pollerDone := fixture.Go(t, func() error {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			results := make([]nd.Result, 1)
			poll := func() {
				for range 10000 {
					idle.ReceiveCQ.GetResults(results)
				}
			}
			poll()
			close(polling)
			before := threadFaults()
			for ctx.Err() == nil {
				poll()
			}
			if faults := threadFaults() - before; faults > ownFaults {
				return fmt.Errorf("polling an idle adapter took %d page faults, while another adapter filled %d pages", faults, writes*pagesPerWrite)
			}
			return nil
		})
		<-polling
		for i := range writes {
			must(t, client.Write(i, source.All(), sink.At(i*size), sink.Token(), 0))
			result, err := takeByNotify(ctx, client.InitiatorCQ)
			must(t, err)
			must(t, result.Err())
		}
		arrive(t, client, server)
		stop()
		must(t, pollerDone())
	})
}

func threadFaults() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &usage) // It cannot fail with these arguments.
	return int64(usage.Minflt)                     //nolint:unconvert // It is narrower on 32-bit systems.
}
