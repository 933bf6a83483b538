package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

const (
	// The run has this many spells. After each, the traffic rests for a census.
	spells = 10
	// patience is how long after its end a spell counts as hanging.
	patience = time.Minute
	// maxRounds bounds the life of a connection that comes and goes.
	maxRounds = 200
)

type client struct {
	adapter *adapter.Adapter
	server  netip.AddrPort
	lasting *traffic.Conn

	connections, rounds, bytes atomic.Int64
}

func soak(a *adapter.Adapter, s settings) (err error) {
	server, err := startServer()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.stop()) }()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	c := &client{adapter: a, server: server.address}
	if c.lasting, err = traffic.Dial(ctx, a, c.server, traffic.Style{}); err != nil {
		return err
	}
	defer c.lasting.Close()

	gauges := []*gauge{
		{name: "client", patience: patience, take: func() (census, error) { return takeCensus(), nil }},
		{name: "server", patience: patience, take: server.takeCensus},
	}
	for spell := 1; spell <= spells; spell++ {
		if err := c.runSpell(s.workers, s.duration/spells); err != nil {
			return err
		}
		// Each end verifies as much as the other.
		fmt.Printf("%v on %s: %d connections, %d rounds, %d MiB verified\n", s.duration/spells*time.Duration(spell), a.Provider(),
			c.connections.Load(), c.rounds.Load()+c.lasting.Rounds.Load(), 2*(c.bytes.Load()+c.lasting.Bytes.Load())>>20)
		for _, g := range gauges {
			now, err := g.check()
			if err != nil {
				return err
			}
			fmt.Printf("  %s: %v\n", g.name, now)
		}
	}
	return nil
}

func (c *client) runSpell(workers int, length time.Duration) error {
	end := time.Now().Add(length)
	ctx, cancel := context.WithDeadline(context.Background(), end.Add(patience))
	defer cancel()
	var failed atomic.Bool
	more := func() bool { return time.Now().Before(end) && !failed.Load() }
	errs := make([]error, workers+1)
	var working sync.WaitGroup
	for i := range errs {
		working.Go(func() {
			if i == 0 {
				errs[i] = c.lasting.Drive(ctx, more)
			}
			for again := i > 0; again; again = errs[i] == nil && more() {
				errs[i] = c.visit(ctx)
			}
			if errs[i] != nil {
				failed.Store(true)
			}
		})
	}
	working.Wait()
	return errors.Join(errs...)
}

// visit is the life of one connection. It ends with a Disconnect, with a bare
// Close, or with a Flush in mid-transfer.
func (c *client) visit(ctx context.Context) (err error) {
	conn, err := traffic.Dial(ctx, c.adapter, c.server, traffic.StyleOf(rand.Int()))
	if err != nil {
		return err
	}
	defer func() {
		c.connections.Add(1)
		c.rounds.Add(conn.Rounds.Load())
		c.bytes.Add(conn.Bytes.Load())
		err = errors.Join(err, conn.Close())
	}()
	more := traffic.Times(rand.IntN(maxRounds))
	switch rand.IntN(4) {
	case 0:
		return conn.Drive(ctx, more)
	case 1:
		var flushed error
		err := conn.Drive(ctx, func() bool {
			if !more() {
				flushed = errors.Join(flushed, conn.Pair.Flush())
			}
			return true
		})
		if nd.StatusOf(err) != nd.Canceled {
			return fmt.Errorf("a flushed connection ended with: %w", err)
		}
		return flushed
	default:
		if err := conn.Drive(ctx, more); err != nil {
			return err
		}
		return conn.Connector.Disconnect(ctx)
	}
}
