//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/cables"
	"github.com/netdirect-go/netdirect/transfer"
)

// serve answers each message with its CPU time, and ends at an empty one.
func serve(ctx context.Context, pool []byte) error {
	engine, err := transfer.New(transfer.Config{Options: options()})
	if err != nil {
		return err
	}
	defer engine.Close()
	if _, err := engine.Expose("pool", pool, transfer.ReadWrite); err != nil {
		return err
	}
	if _, err := engine.Listen(*serverAddress); err != nil {
		return err
	}
	for {
		message, err := engine.Receive(ctx)
		if err != nil || len(message.Data) == 0 {
			return err
		}
		if err := message.From.Send(ctx, []byte(cpuTime().String())); err != nil {
			return err
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a wrong argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

type client struct {
	engine *transfer.Engine
	peer   *transfer.Peer
	remote *transfer.Remote
	pool   []byte
}

// measure does the work. The cable is that of the first rail, or nil.
func measure(ctx context.Context, address string, pool []byte, cable *cables.Cable) (result figures, err error) {
	c := client{pool: pool}
	if c.engine, err = transfer.New(transfer.Config{Options: options()}); err != nil {
		return nil, err
	}
	defer c.engine.Close()
	if c.peer, err = c.engine.Dial(ctx, address); err != nil {
		return nil, err
	}
	for range 10 { // shm wakes a peer more cheaply after a few times, which the probes of a lasting peer see to.
		if c.remote, err = c.peer.Open(ctx, "pool"); err != nil {
			return nil, err
		}
		time.Sleep(2 * time.Millisecond)
	}
	switch {
	case *workName == "bulk", *workName == "beside":
		result, err = c.bulk(ctx)
	case *workName == "idle":
		result, err = c.idle(ctx)
	case *workName == "failover" && cable != nil:
		result, err = c.failover(ctx, cable)
	case *workName == "deadline" && cable != nil:
		result, err = c.deadline(ctx, cable)
	case *workName == "batch", *workName == "lone", *workName == "large":
		result, err = timeBlocks(pool, func(blocks []transfer.Block) error { return c.move(ctx, blocks...) })
	default:
		err = fmt.Errorf("there is no work %q, or it needs -rails", *workName)
	}
	return result, errors.Join(err, c.peer.Send(ctx, nil))
}

func (c *client) move(ctx context.Context, blocks ...transfer.Block) error {
	if *isWrite {
		return c.remote.Write(ctx, blocks...)
	}
	return c.remote.Read(ctx, blocks...)
}

// cpuTime returns that of both ends.
func (c *client) cpuTime(ctx context.Context) (time.Duration, error) {
	if err := c.peer.Send(ctx, []byte("?")); err != nil {
		return 0, err
	}
	answer, err := c.engine.Receive(ctx)
	if err != nil {
		return 0, err
	}
	theirs, err := time.ParseDuration(string(answer.Data))
	return theirs + cpuTime(), err
}

func (c *client) idle(ctx context.Context) (figures, error) {
	time.Sleep(*duration / 2)
	before, err := c.cpuTime(ctx)
	time.Sleep(*duration)
	after, laterErr := c.cpuTime(ctx)
	return figures{"cpu_us_per_sec": float64((after - before).Microseconds()) / duration.Seconds()}, errors.Join(err, laterErr)
}

func (c *client) bulk(ctx context.Context) (figures, error) {
	var (
		calls, moved atomic.Int64
		isOver       atomic.Bool
		running      sync.WaitGroup
		errs         [bulkGoroutines + 3]error
	)
	all := bulkBlocks(c.pool)
	for g := range bulkGoroutines {
		running.Go(func() {
			for errs[g] == nil && !isOver.Load() {
				block := all[int(calls.Add(1))%len(all)]
				errs[g] = c.move(ctx, block)
				moved.Add(int64(len(block.Buffer)))
			}
		})
	}
	time.Sleep(*duration / 2)
	var cpuBefore, cpuAfter time.Duration
	cpuBefore, errs[bulkGoroutines] = c.cpuTime(ctx)
	start, before := time.Now(), moved.Load()
	result := figures{}
	if *workName == "beside" {
		result["latency_us"], errs[bulkGoroutines+1] = c.medianRead(ctx)
	} else {
		time.Sleep(*duration)
	}
	result["bytes_per_sec"] = float64(moved.Load()-before) / time.Since(start).Seconds()
	cpuAfter, errs[bulkGoroutines+2] = c.cpuTime(ctx)
	result["cpu_ms_per_gib"] = (cpuAfter - cpuBefore).Seconds() * 1e3 / (float64(max(moved.Load()-before, 1)) / (1 << 30))
	isOver.Store(true)
	running.Wait()
	return result, errors.Join(errs[:]...)
}

func (c *client) medianRead(ctx context.Context) (microseconds float64, _ error) {
	var times []time.Duration
	buffer := make([]byte, pageSize)
	for begin := time.Now(); times == nil || time.Since(begin) < *duration; time.Sleep(time.Millisecond) {
		start := time.Now()
		if err := c.remote.Read(ctx, transfer.Block{Buffer: buffer}); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1e6, nil
}
