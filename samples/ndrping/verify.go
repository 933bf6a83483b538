package main

import (
	"context"
	"encoding/binary"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/pattern"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// verify runs a round in batches whose messages each have a buffer, and checks them.
func (c *initiator) verify(ctx context.Context, size int, meter *transfer.Meter) (done int, err error) {
	for done < meter.Limit && err == nil {
		count := min(meter.Limit-done, c.depth, bufferSize(c.Link)/size)
		if c.Operation == transfer.FetchAndAdd {
			err = c.verifyAdds(ctx, count)
		} else {
			err = c.verifyWrites(ctx, size, count)
		}
		done += count
		meter.Progress(done)
	}
	return done, err
}

// verifyWrites Reads each message back, since the target's program never learns of it.
func (c *initiator) verifyWrites(ctx context.Context, size, count int) error {
	for i := range count {
		pattern.Fill(c.memory.Bytes[i*size:][:size], c.verified+uint64(i))
	}
	if _, err := c.write(ctx, size, count, transfer.Counted(count)); err != nil {
		return err
	}
	clear(c.memory.Bytes[:count*size])
	if _, err := c.read(ctx, size, count, transfer.Counted(count)); err != nil {
		return err
	}
	for i := range count {
		if err := pattern.Check(c.memory.Bytes[i*size:][:size], c.verified); err != nil {
			return err
		}
		c.verified++
	}
	return nil
}

// verifyAdds checks that each FetchAndAdd fetches the number of those before it.
func (c *initiator) verifyAdds(ctx context.Context, count int) error {
	pattern.Fill(c.memory.Bytes[:count*transfer.WordSize], 0) // so that a value that never lands is wrong
	if _, err := c.add(ctx, count, transfer.Counted(count)); err != nil {
		return err
	}
	for i := range count {
		if got := binary.NativeEndian.Uint64(c.memory.Bytes[i*transfer.WordSize:]); got != c.verified {
			return cli.Errorf(nd.DataError, "--verify: FetchAndAdd %d fetched %d, not %[1]d", c.verified, got)
		}
		c.verified++
	}
	return nil
}
