// Ndmrrate measures how fast several threads register and deregister many regions.
//
// By default, sizes double from 1 B to 4 MiB, and each is registered 10,000 times. A thread
// holds at most 8,000 MiB of registrations.
//
// With --json it prints one object for each size. The keys are provider, threads, size,
// iterations, register_us and deregister_us. The last two are the time of a phase, divided by
// iterations.
package main

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/cpu"
	"github.com/netdirect-go/netdirect/samples/internal/tool"
)

// By default a thread holds this many regions at once, or fewer if they would
// add up to more bytes.
const maxRegions, maxVolume = 10000, 8000 << 20

var (
	sweep   tool.Sweep
	threads = 1
)

func main() {
	tool.Main(tool.Program{
		Name: "ndmrrate",
		Summary: "Measures the rate of Register and Deregister on the adapter of ADDRESS (127.0.0.1).\n" +
			"Each thread creates and registers many regions over one buffer, and then deregisters them.",
		Flags: func(flags *cli.Flags) {
			flags.Int(&threads, 1, "-t, --threads N", "goroutines that work at once (1)")
			sweep.Declare(flags, "regions for each thread and size (10000, but no more than 8000 MiB)")
		},
		Run: run,
	})
}

type row struct {
	Provider   string  `json:"provider"`
	Threads    int     `json:"threads"`
	Size       int     `json:"size"`
	Iterations int     `json:"iterations"`
	Register   float64 `json:"register_us"`
	Deregister float64 `json:"deregister_us"`
}

func run(ctx context.Context, r *tool.Run) error {
	a, err := r.Open()
	if err != nil {
		return err
	}
	defer a.Close()
	buffer := sweep.Buffer()
	r.Printf("Running test with %d threads\n", threads)
	r.PrintPreamble(a.Provider())
	r.Printf("%19s %19s %19s\n%9s %9s %9s %9s %9s %9s\n", "", "Register", "Deregister", "Size", "Iter", "usec", "CPU", "usec", "CPU")
	for _, size := range sweep.Sizes {
		count := cmp.Or(sweep.Iterations, min(maxRegions, maxVolume/size))
		register, deregister, err := measure(ctx, a, buffer[:size], count)
		if err != nil {
			return err
		}
		r.Printf("%9d %9d %9.2f %9.2f %9.2f %9.2f\n", size, count, register.microseconds, register.load, deregister.microseconds, deregister.load)
		r.Emit(row{a.Provider(), threads, size, count, register.microseconds, deregister.microseconds})
	}
	return a.Close()
}

// A phase is what one kind of call cost.
type phase struct {
	microseconds float64 // for each call of one thread
	load         float64
}

func measure(ctx context.Context, a *adapter.Adapter, buffer []byte, count int) (register, deregister phase, err error) {
	regions := make([][]*mr.MemoryRegion, threads)
	register, err = together(ctx, count, func(thread, _ int) error {
		region, err := a.CreateMemoryRegion()
		if err != nil {
			return err
		}
		regions[thread] = append(regions[thread], region)
		return region.Register(buffer, nd.MRAllowLocalWrite)
	})
	if err == nil {
		deregister, err = together(ctx, count, func(thread, i int) error { return regions[thread][i].Deregister() })
	}
	if err == nil {
		_, err = together(ctx, count, func(thread, i int) error { return regions[thread][i].Close() })
	}
	return register, deregister, err
}

// together has every thread take count steps, until the first failure.
func together(ctx context.Context, count int, step func(thread, i int) error) (phase, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	reading, start := cpu.Read(), time.Now()
	for thread := range threads {
		workers.Go(func() {
			for i := 0; i < count && ctx.Err() == nil; i++ {
				if err := step(thread, i); err != nil {
					fail(err)
				}
			}
		})
	}
	workers.Wait()
	return phase{tool.Microseconds(time.Since(start), count), cpu.LoadSince(reading)}, context.Cause(ctx)
}
