package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/transfer"
)

// A load is what a client measures.
type load struct {
	blockSize, blocks, goroutines int
	duration                      time.Duration
	writes, verifies              bool
}

var errFinished = errors.New("finished")

func measure(ctx context.Context, config transfer.Config, address string, l load) error {
	if l.blocks > math.MaxInt/l.blockSize/l.goroutines {
		return cli.UsageError("--size times --blocks times --goroutines is more than any memory")
	}
	memory, err := mr.Alloc(l.goroutines * l.blocks * l.blockSize)
	if err != nil {
		return err
	}
	engine, err := transfer.New(config)
	if err != nil {
		return err
	}
	defer engine.Close()
	peer, err := engine.Dial(ctx, address)
	if err != nil {
		return err
	}
	remote, err := peer.Open(ctx, segmentName)
	if err != nil {
		return err
	}
	if int64(l.blockSize) > remote.Size() {
		return cli.UsageError(fmt.Sprintf("a block of %d bytes is larger than the server's pool of %d", l.blockSize, remote.Size()))
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var running sync.WaitGroup
	for g := range l.goroutines {
		running.Go(func() { stop(l.run(ctx, remote, memory[g*l.blocks*l.blockSize:])) })
	}
	report(ctx, peer, l.duration)
	stop(errFinished)
	running.Wait()
	if err := context.Cause(ctx); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

// run makes one goroutine's calls, until one fails.
func (l load) run(ctx context.Context, remote *transfer.Remote, memory []byte) error {
	blocks := make([]transfer.Block, l.blocks)
	choose := func() {
		for i := range blocks {
			offset := rand.Int64N(remote.Size()/int64(l.blockSize)) * int64(l.blockSize)
			blocks[i] = transfer.Block{Offset: offset, Buffer: memory[i*l.blockSize:][:l.blockSize]}
			if l.writes {
				fill(blocks[i])
			}
		}
	}
	for choose(); ; {
		if !l.writes || l.verifies { // Filling each time would slow the Writes.
			choose()
		}
		if l.writes {
			if err := remote.Write(ctx, blocks...); err != nil {
				return err
			}
			if !l.verifies {
				continue
			}
			clear(memory[:l.blocks*l.blockSize])
		}
		if err := remote.Read(ctx, blocks...); err != nil {
			return err
		}
		for i := 0; l.verifies && i < len(blocks); i++ {
			if err := check(blocks[i]); err != nil {
				return err
			}
		}
	}
}

// report prints a line for each rail every second, and at last the mean of all.
func report(ctx context.Context, peer *transfer.Peer, duration time.Duration) {
	fmt.Printf("%6s  %-24s %-8s %-5s %9s %7s  %s\n", "Time", "Rail", "Provider", "State", "Gb/s", "Retries", "Last error")
	gigabits := func(bytes uint64, took time.Duration) float64 { return float64(bytes) * 8 / float64(took) }
	start, before := time.Now(), map[netip.AddrPort]uint64{}
	var elapsed time.Duration
	var total uint64
	for elapsed < duration {
		select {
		case <-time.After(min(time.Second, duration-elapsed)):
		case <-ctx.Done():
			return
		}
		interval := time.Since(start) - elapsed
		elapsed += interval
		for _, rail := range peer.Stats().Rails {
			bytes, lastError := rail.BytesRead+rail.BytesWritten-before[rail.Remote], "none"
			if rail.LastError != nil {
				lastError = rail.LastError.Error()
			}
			fmt.Printf("%5.1fs  %-24s %-8s %-5s %9.3f %7d  %s\n",
				elapsed.Seconds(), rail.Remote, rail.Provider, rail.State, gigabits(bytes, interval), rail.Retries, lastError)
			before[rail.Remote] += bytes
			total += bytes
		}
	}
	for _, address := range peer.Stats().Unreached {
		fmt.Printf("No rail to %v: %v\n", address.Remote, address.LastError)
	}
	fmt.Printf("All rails: %.3f Gb/s\n", gigabits(total, elapsed))
}
