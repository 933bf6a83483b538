//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/cables"
	"github.com/netdirect-go/netdirect/transfer"
)

// overRails runs the client in a network namespace of its own, and the server in another.
func overRails(ctx context.Context, pool []byte) error {
	self := func(args ...string) *exec.Cmd {
		command := cables.Isolate(exec.CommandContext(ctx, "/proc/self/exe", append(os.Args[1:], args...)...))
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		return command
	}
	if !cables.IsIsolated() {
		return self().Run()
	}
	const port = 7000
	server := self("-s", "0.0.0.0:"+strconv.Itoa(port))
	if err := server.Start(); err != nil {
		return err
	}
	var laid []*cables.Cable
	for i, rate := range strings.Split(*railRates, ",") {
		megabits, err := strconv.Atoi(rate)
		if err != nil {
			return err
		}
		cable, err := cables.Lay(byte(i), server.Process.Pid)
		if err != nil {
			return err
		}
		if err := cable.Shape(megabits); err != nil {
			return err
		}
		laid = append(laid, cable)
	}
	err := report(func() (result figures, err error) {
		for range 100 {
			time.Sleep(50 * time.Millisecond) // for the server to start, and to see its addresses
			if result, err = measure(ctx, netip.AddrPortFrom(laid[0].Far, port).String(), pool, laid[0]); !errors.Is(err, nd.ConnectionRefused) {
				break
			}
		}
		return result, err
	})
	if err != nil {
		return err
	}
	return server.Wait()
}

func (c *client) failover(ctx context.Context, cable *cables.Cable) (figures, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var longest time.Duration
	moveWhile := func(state transfer.RailState) (err error) {
		for err == nil && c.peer.Stats().Rails[0].State == state {
			start := time.Now()
			err = c.move(ctx, transfer.Block{Buffer: c.pool[:largestBlock]})
			longest = max(longest, time.Since(start))
		}
		return err
	}
	silenced := make(chan error, 1)
	time.AfterFunc(*duration, func() { silenced <- cable.Silence() })
	if err := errors.Join(moveWhile(transfer.RailUp), <-silenced); err != nil {
		return nil, err
	}
	time.Sleep(*duration) // so that the first attempts to connect are lost
	err := cable.Restore()
	restored := time.Now()
	err = errors.Join(err, moveWhile(transfer.RailDown))
	return figures{"longest_ms": longest.Seconds() * 1e3, "return_ms": time.Since(restored).Seconds() * 1e3}, err
}

func (c *client) deadline(ctx context.Context, cable *cables.Cable) (figures, error) {
	if err := cable.Silence(); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(*duration)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := c.move(limited, transfer.Block{Buffer: c.pool}); !errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("a call over a silent rail has not run out of time: %w", err)
	}
	return figures{"longest_ms": time.Since(deadline).Seconds() * 1e3}, cable.Restore()
}
