package main

import (
	"context"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// An initiator works on the target's memory.
type initiator struct {
	*transfer.Link
	memory   session.Memory
	window   session.Grant
	probe    []nd.SGE // for the Read that ends a stream of Writes
	depth    int      // requests that may be outstanding
	verified uint64   // messages so far
}

func newInitiator(link *transfer.Link) (_ transfer.Initiator, err error) {
	if err := checkAtomics(link); err != nil {
		return nil, err
	}
	c := &initiator{Link: link, depth: link.Depth(link.Pipeline, 0)}
	if c.Operation.Fetches() {
		c.depth = min(c.depth, c.Info.MaxOutboundReadLimit)
	}
	c.memory, err = c.Register(bufferSize(link), nd.MRAllowLocalWrite|nd.MRRDMAReadSink)
	return c, err
}

func (c *initiator) Terms() session.Terms {
	readLimit := 1 // for the Read that ends a stream of Writes
	if c.Operation.Fetches() {
		readLimit = c.depth
	}
	return session.Terms{
		Receives:     1,
		Requests:     c.depth,
		Params:       cm.Params{OutboundReadLimit: readLimit},
		PostReceives: func() error { return c.QP.Receive(nil, c.memory.SGEs(0, firstMessageSize(c.Link), 1)) },
	}
}

func (c *initiator) Start(ctx context.Context) error {
	// siw may answer an empty Read wrongly, but Microsoft's server allows no other in a run of Writes.
	if !c.Foreign {
		c.probe = c.memory.SGEs(0, 1, 1)
	}
	first, err := c.Await(ctx, nd.RequestTypeReceive)
	if err != nil {
		return err
	}
	if c.window, err = session.ParseGrant(c.memory.Bytes[:first.BytesTransferred]); err != nil {
		return err
	}
	if c.Operation.Fetches() {
		c.depth = max(1, min(c.depth, c.window.ReadLimit))
	}
	return nil
}

func (c *initiator) Finish(ctx context.Context) error { return c.SayGoodbye(ctx) }

func (c *initiator) Perform(ctx context.Context, round transfer.Round, meter *transfer.Meter) (int, error) {
	switch {
	case c.Verify:
		return c.verify(ctx, round.Size, meter)
	case c.Operation == transfer.FetchAndAdd:
		return c.add(ctx, 1, meter)
	case c.Operation == transfer.Read:
		return c.read(ctx, round.Size, 1, meter)
	}
	n, err := c.write(ctx, round.Size, 1, meter)
	if err != nil {
		return n, err
	}
	return n, c.awaitArrival(ctx)
}

func (c *initiator) write(ctx context.Context, size, slots int, meter *transfer.Meter) (int, error) {
	return c.stream(ctx, c.QP.Write, c.Inline(size), c.memory.Slots(slots, size, c.SGEs), size, meter)
}

func (c *initiator) read(ctx context.Context, size, slots int, meter *transfer.Meter) (int, error) {
	return c.stream(ctx, c.QP.Read, 0, c.memory.Slots(slots, size, min(c.SGEs, c.Info.MaxReadSge)), size, meter)
}

// add adds 1 to the target's one word, whichever slot takes the old value.
func (c *initiator) add(ctx context.Context, slots int, meter *transfer.Meter) (int, error) {
	post := func(requestContext any, sge []nd.SGE, _ uint64, token nd.RemoteToken, flags nd.OpFlags) error {
		return c.QP.FetchAndAdd(requestContext, sge, c.window.Address, token, 1, flags)
	}
	return c.stream(ctx, post, 0, c.memory.Slots(slots, transfer.WordSize, 1), transfer.WordSize, meter)
}

// A request is the queue pair's Write or Read method, or one like them.
type request func(requestContext any, sge []nd.SGE, address uint64, token nd.RemoteToken, flags nd.OpFlags) error

// stream posts the requests that the meter allows, waits for them all, and returns their
// number. They take the slots in turn, here and in the window.
func (c *initiator) stream(ctx context.Context, post request, flags nd.OpFlags, slots [][]nd.SGE, size int, meter *transfer.Meter) (int, error) {
	pipeline, slot, n := session.NewPipeline(c.depth, size), 0, 1
	for ; n < meter.Limit; n++ {
		var timed any
		chaining := pipeline.Next()
		if chaining == 0 && meter.StartTiming() {
			timed = meter
		}
		if err := post(timed, slots[slot], c.window.Address+uint64(slot*size), c.window.Token, flags|chaining); err != nil {
			return 0, err
		}
		if slot++; slot == len(slots) {
			slot = 0
		}
		for !pipeline.HasRoom() {
			results, err := c.Wait(ctx)
			if err != nil {
				return 0, err
			}
			for i := range results {
				if pipeline.Retire(); results[i].RequestContext != nil {
					meter.StopTiming(c.depth)
				}
			}
			meter.Progress(pipeline.Done())
		}
	}

	timed := meter.StartTiming()
	if err := post(c, slots[slot], c.window.Address+uint64(slot*size), c.window.Token, flags); err != nil {
		return 0, err
	}
	err := c.drain(ctx, pipeline, meter)
	if timed {
		meter.StopTiming(c.depth)
	}
	return n, err
}

// drain waits for the last request of a stream, whose context is c. Results come in
// order, so its result stands for all.
func (c *initiator) drain(ctx context.Context, pipeline session.Pipeline, meter *transfer.Meter) error {
	for {
		results, err := c.Wait(ctx)
		if err != nil {
			return err
		}
		for i := range results {
			switch results[i].RequestContext {
			case c:
				return nil
			case meter:
				meter.StopTiming(c.depth)
			}
			pipeline.Retire()
		}
		meter.Progress(pipeline.Done())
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
