// Ndmrlat measures how long it takes to register and deregister memory.
//
// By default, sizes double from 1 B to 4 MiB, and each is registered 10,000 times.
//
// With --json it prints one object for each size and way to complete. The keys are provider,
// completion (event or port), size, iterations, register_call_us, register_total_us,
// deregister_call_us and deregister_total_us.
package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/cpu"
	"github.com/netdirect-go/netdirect/samples/internal/tool"
)

const defaultIterations = 10000

var sweep tool.Sweep

func main() {
	tool.Main(tool.Program{
		Name: "ndmrlat",
		Summary: "Measures the latency of Register and Deregister on the adapter of ADDRESS (127.0.0.1):\n" +
			"until each call returns, and until it completes, first by event and then by completion port.",
		Flags: func(flags *cli.Flags) { sweep.Declare(flags, "pairs of calls for each size (10000)") },
		Run:   run,
	})
}

type row struct {
	Provider        string  `json:"provider"`
	Completion      string  `json:"completion"`
	Size            int     `json:"size"`
	Iterations      int     `json:"iterations"`
	RegisterCall    float64 `json:"register_call_us"`
	RegisterTotal   float64 `json:"register_total_us"`
	DeregisterCall  float64 `json:"deregister_call_us"`
	DeregisterTotal float64 `json:"deregister_total_us"`
}

func run(ctx context.Context, r *tool.Run) error {
	a, err := r.Open()
	if err != nil {
		return err
	}
	defer a.Close()
	region, err := a.CreateMemoryRegion()
	if err != nil {
		return err
	}
	buffer := sweep.Buffer()
	r.PrintPreamble(a.Provider())
	for _, mode := range []struct {
		title, name string
		port        *nd.CompletionPort
	}{{"Event Driven", "event", nil}, {"IOCP", "port", new(nd.CompletionPort)}} {
		r.Printf("\n %s:\n%29s %19s %7s\n%9s %9s %9s %9s %9s\n",
			mode.title, "Register (usec)", "Deregister (usec)", "CPU", "Size", "call", "total", "call", "total")
		for _, size := range sweep.Sizes {
			f := row{Provider: a.Provider(), Completion: mode.name, Size: size, Iterations: cmp.Or(sweep.Iterations, defaultIterations)}
			start := cpu.Read()
			if err := f.measure(ctx, region, buffer[:size], &nd.Overlapped{Port: mode.port}); err != nil {
				return err
			}
			r.Printf("%9d %9.2f %9.2f %9.2f %9.2f %7.2f\n",
				size, f.RegisterCall, f.RegisterTotal, f.DeregisterCall, f.DeregisterTotal, cpu.LoadSince(start))
			r.Emit(f)
		}
	}
	return a.Close()
}

func (f *row) measure(ctx context.Context, region *mr.MemoryRegion, buffer []byte, ov *nd.Overlapped) error {
	var registering, deregistering stopwatch
	register := func(ov *nd.Overlapped) error { return region.RegisterAsync(buffer, nd.MRAllowLocalWrite, ov) }
	for range f.Iterations {
		if err := registering.time(ctx, register, ov); err != nil {
			return err
		}
		if err := deregistering.time(ctx, region.DeregisterAsync, ov); err != nil {
			return err
		}
	}
	f.RegisterCall, f.RegisterTotal = registering.means(f.Iterations)
	f.DeregisterCall, f.DeregisterTotal = deregistering.means(f.Iterations)
	return nil
}

// A stopwatch adds up how long calls take to return, and to complete.
type stopwatch struct{ call, total time.Duration }

func (s *stopwatch) time(ctx context.Context, call func(*nd.Overlapped) error, ov *nd.Overlapped) error {
	start := time.Now()
	err := call(ov)
	s.call += time.Since(start)
	if errors.Is(err, nd.Pending) {
		err = await(ctx, ov)
	}
	s.total += time.Since(start)
	return cmp.Or(err, ctx.Err())
}

func (s *stopwatch) means(iterations int) (call, total float64) {
	return tool.Microseconds(s.call, iterations), tool.Microseconds(s.total, iterations)
}

func await(ctx context.Context, ov *nd.Overlapped) error {
	if ov.Port == nil {
		return ov.Wait(ctx)
	}
	completed, err := ov.Port.Wait(ctx)
	if err != nil {
		return err
	}
	return completed.Err()
}
