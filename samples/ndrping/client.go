package main

import (
	"context"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
	"github.com/netdirect-go/netdirect/samples/internal/pattern"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// An initiator Writes and Reads the server's window.
type initiator struct {
	*session.Session
	memory              session.Memory
	window              session.Grant
	probe               []nd.SGE // for the Read that ends a stream of Writes
	depth               int      // requests that may be outstanding
	writeSGEs, readSGEs int
	verified            uint64 // messages so far
}

func client(ctx context.Context, e *session.Session, run *transfer.Run) error {
	c := &initiator{
		Session:   e,
		depth:     e.Depth(run.Pipeline, 0),
		writeSGEs: run.SGEs,
		readSGEs:  min(run.SGEs, e.Info.MaxReadSge),
	}
	if err := c.connect(ctx, run); err != nil {
		return err
	}
	if c.readSGEs < run.SGEs && (reading || run.Verify) {
		run.Notef("This adapter's MaxReadSge is %d, so Reads use no more SGEs than that.", c.readSGEs)
	}
	err := run.Measure(ctx, func(round transfer.Round) error {
		switch {
		case run.Verify:
			return c.verify(ctx, round)
		case reading:
			return c.read(ctx, round.Size, round.Iterations, 1)
		}
		if err := c.write(ctx, round.Size, round.Iterations, 1); err != nil {
			return err
		}
		return c.awaitArrival(ctx)
	})
	if err != nil {
		return err
	}
	return e.SayGoodbye(ctx)
}

func (c *initiator) connect(ctx context.Context, run *transfer.Run) (err error) {
	readLimit := 1 // for the Read that ends a stream of Writes
	if reading {
		c.depth = min(c.depth, c.Info.MaxOutboundReadLimit)
		readLimit = c.depth
	}
	if c.memory, err = c.Register(max(firstMessageSize, run.LargestSize()), nd.MRAllowLocalWrite|nd.MRRDMAReadSink); err != nil {
		return err
	}
	err = c.Connect(ctx, session.Terms{
		Receives:     1,
		Requests:     c.depth,
		Params:       cm.Params{OutboundReadLimit: readLimit, PrivateData: run.AppendExtension(nil)},
		PostReceives: func() error { return c.QP.Receive(nil, c.memory.SGEs(0, firstMessageSize, 1)) },
	})
	if err != nil {
		return err
	}
	theirs, err := run.ParseExtension(c.Endpoint.PeerData(), greeting.Server)
	if err != nil {
		return err
	}
	// siw may answer an empty Read wrongly, but Microsoft's server allows no other in a run of Writes.
	if theirs.Present {
		c.probe = c.memory.SGEs(0, 1, 1)
	}
	first, err := c.Await(ctx, nd.RequestTypeReceive)
	if err != nil {
		return err
	}
	if c.window, err = session.ParseGrant(c.memory.Bytes[:first.BytesTransferred]); err != nil {
		return err
	}
	if reading {
		c.depth = max(1, min(c.depth, c.window.ReadLimit))
	}
	return nil
}

func (c *initiator) write(ctx context.Context, size, count, slots int) error {
	return c.stream(ctx, c.QP.Write, c.Inline(size), c.memory.Slots(slots, size, c.writeSGEs), size, count)
}

func (c *initiator) read(ctx context.Context, size, count, slots int) error {
	return c.stream(ctx, c.QP.Read, 0, c.memory.Slots(slots, size, c.readSGEs), size, count)
}

// A request is the queue pair's Write or Read method.
type request func(requestContext any, sge []nd.SGE, address uint64, token nd.RemoteToken, flags nd.OpFlags) error

// stream posts count requests and waits for them all. They take the slots in
// turn, here and in the window.
func (c *initiator) stream(ctx context.Context, post request, flags nd.OpFlags, slots [][]nd.SGE, size, count int) error {
	pipeline, slot := session.NewPipeline(c.depth, size), 0
	for range count - 1 {
		if err := post(nil, slots[slot], c.window.Address+uint64(slot*size), c.window.Token, flags|pipeline.Next()); err != nil {
			return err
		}
		if slot++; slot == len(slots) {
			slot = 0
		}
		for !pipeline.HasRoom() {
			results, err := c.Wait(ctx)
			if err != nil {
				return err
			}
			for range results {
				pipeline.Retire()
			}
		}
	}

	// Results come in order, so that of the last request stands for all.
	if err := post(c, slots[slot], c.window.Address+uint64(slot*size), c.window.Token, flags); err != nil {
		return err
	}
	for {
		results, err := c.Wait(ctx)
		if err != nil || results[len(results)-1].RequestContext == c {
			return err
		}
	}
}

// awaitArrival returns once all Writes have landed. A Write may complete while
// its bytes are on their way, but a Read is answered only after all before it.
func (c *initiator) awaitArrival(ctx context.Context) error {
	if err := c.QP.Read(nil, c.probe, c.window.Address, c.window.Token, 0); err != nil {
		return err
	}
	_, err := c.Await(ctx, nd.RequestTypeRead)
	return err
}

// verify Writes each message and Reads it back, since the server's program
// never learns of either.
func (c *initiator) verify(ctx context.Context, round transfer.Round) error {
	for left := round.Iterations; left > 0; {
		count := min(left, c.depth, len(c.memory.Bytes)/round.Size)
		for i := range count {
			pattern.Fill(c.memory.Bytes[i*round.Size:][:round.Size], c.verified+uint64(i))
		}
		if err := c.write(ctx, round.Size, count, count); err != nil {
			return err
		}
		clear(c.memory.Bytes[:count*round.Size])
		if err := c.read(ctx, round.Size, count, count); err != nil {
			return err
		}
		for i := range count {
			if err := pattern.Check(c.memory.Bytes[i*round.Size:][:round.Size], c.verified); err != nil {
				return err
			}
			c.verified++
		}
		left -= count
	}
	return nil
}
