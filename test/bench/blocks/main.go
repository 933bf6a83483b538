//go:build linux

// Blocks measures package transfer, or the same work with raw requests, and prints a line of JSON.
//
//	blocks [FLAGS] -s ADDRESS
//	blocks [FLAGS] -c ADDRESS
//	blocks [FLAGS] -rails 1000,250    both ends, in network namespaces, over cables of so many Mb/s
//
// The works:
//
//	bulk       64 goroutines move scattered blocks of 64 KiB to 1 MiB
//	batch      one call after another moves 100,000 scattered blocks of 4 KiB
//	lone       one block of 4 KiB after another
//	beside     the median time of a 4 KiB Read while bulk goes on
//	large      one call after another moves the whole pool
//	idle       the CPU of both ends with nothing to do
//	failover   the longest that a call of 1 MiB takes when the first rail goes silent, and the time until it is back
//	deadline   how late a call returns after its deadline when the only rail has gone silent
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/mr"
)

var (
	serverAddress = flag.String("s", "", "serve at this `address`")
	clientAddress = flag.String("c", "", "dial this `address`")
	railRates     = flag.String("rails", "", "the `rates` of the cables in Mb/s, separated by commas")
	provider      = flag.String("provider", "", "shm or iwarp")
	workName      = flag.String("work", "bulk", "see the package comment")
	poolSize      = flag.Int("pool", 64<<20, "the `bytes` of the memory at each end, at least 1 MiB")
	useAlloc      = flag.Bool("alloc", false, "take the memory from mr.Alloc")
	isWrite       = flag.Bool("write", false, "Write instead of Read")
	isRaw         = flag.Bool("raw", false, "use one queue pair instead of package transfer: for bulk, batch and lone")
	usesWait      = flag.Bool("wait", false, "with -raw, both ends Wait instead of polling")
	duration      = flag.Duration("time", 200*time.Millisecond, "how long to measure, after half as long of warming up")
	profile       = flag.String("profile", "", "write a CPU profile of the client to this `file`")
)

type figures map[string]float64

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "blocks:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	pool, err := newPool()
	switch {
	case err != nil:
		return err
	case *serverAddress != "" && *isRaw:
		return serveRaw(ctx, pool)
	case *serverAddress != "":
		return serve(ctx, pool)
	case *railRates != "":
		return overRails(ctx, pool)
	case *isRaw:
		return report(func() (figures, error) { return measureRaw(ctx, pool) })
	}
	return report(func() (figures, error) { return measure(ctx, *clientAddress, pool, nil) })
}

func newPool() (pool []byte, err error) {
	if *poolSize < largestBlock {
		return nil, fmt.Errorf("the pool has %d bytes, below the minimum of %d", *poolSize, largestBlock)
	}
	if *useAlloc {
		pool, err = mr.Alloc(*poolSize)
	} else {
		pool = make([]byte, *poolSize)
	}
	for i := 0; i < len(pool); i += pageSize {
		pool[i] = 1
	}
	return pool, err
}

func options() []adapter.Option { return []adapter.Option{adapter.WithProvider(*provider)} }

func report(measure func() (figures, error)) error {
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	result, err := measure()
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}
