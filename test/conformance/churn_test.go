package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const churnSize = 4096

// A churner makes short connections, whose results all pass one completion queue.
type churner struct {
	*fixture.Node
	queue  *cq.CompletionQueue
	active bool
}

// dispatch hands each result to the channel that is its request's context.
func (c churner) dispatch(ctx context.Context) error {
	for results := make([]nd.Result, 4); ; {
		n, err := c.queue.Wait(ctx, results)
		if err != nil {
			return err
		}
		for _, result := range results[:n] {
			result.RequestContext.(chan nd.Result) <- result
		}
	}
}

// converse connects, swaps the two halves of buffer with the peer, and disconnects.
func (c churner) converse(ctx context.Context, buffer fixture.Buffer, connect func(*cm.Connector, *qp.QueuePair) error) error {
	pair, err := c.Adapter.CreateQueuePair(qp.Config{ReceiveCQ: c.queue, InitiatorCQ: c.queue, ReceiveQueueDepth: 1, InitiatorQueueDepth: 1})
	if err != nil {
		return err
	}
	defer pair.Close()
	connector, err := c.Adapter.CreateConnector()
	if err != nil {
		return err
	}
	defer connector.Close()

	in, out := make(chan nd.Result, 1), make(chan nd.Result, 1)
	clear(buffer.Bytes[churnSize:])
	if err := pair.Receive(in, buffer.SGEs(churnSize, 2*churnSize)); err != nil {
		return err
	}
	if err := connect(connector, pair); err != nil {
		return err
	}
	hear := func() error { return (<-in).Err() }
	speak := func() error {
		if err := pair.Send(out, buffer.SGEs(0, churnSize), 0); err != nil {
			return err
		}
		// The peer may leave before our Send hears that it has arrived.
		if result := <-out; result.Status != nd.Canceled {
			return result.Err()
		}
		return nil
	}
	steps := []func() error{hear, speak}
	if c.active {
		steps = []func() error{speak, hear}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("%w: %w", err, pair.Err())
		}
	}
	if !bytes.Equal(buffer.Bytes[:churnSize], buffer.Bytes[churnSize:]) {
		return errors.New("the message differs from the one sent")
	}
	return connector.Disconnect(ctx)
}

// Microsoft: ndconn, which runs for a minute and tolerates refusals.
func TestConnectionsComeAndGoOnSharedCompletionQueues(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		const threads = 2
		ctx, near, far := fixture.Context(t), fixture.Open(t, target), fixture.Open(t, target)
		listener := far.Listen(0)
		dial := func(c *cm.Connector, pair *qp.QueuePair) error {
			if err := c.Connect(ctx, pair, listener.Address, cm.Params{}); err != nil {
				return err
			}
			return c.CompleteConnect(ctx)
		}
		answer := func(c *cm.Connector, pair *qp.QueuePair) error {
			if err := listener.GetConnectionRequest(ctx, c); err != nil {
				return err
			}
			return c.Accept(ctx, pair, cm.Params{})
		}
		var workers []func() error
		for node, connect := range map[*fixture.Node]func(*cm.Connector, *qp.QueuePair) error{near: dial, far: answer} {
			c := churner{node, node.NewCQ(2 * threads), node == near}
			fixture.Go(t, func() error { return c.dispatch(ctx) })
			for range threads {
				buffer := node.Filled(1, 2*churnSize)
				workers = append(workers, fixture.Go(t, func() error {
					for i := range rounds(target, 100, 10) {
						if err := c.converse(ctx, buffer, connect); err != nil {
							t.Errorf("connection %d: %v", i, err)
							return err
						}
					}
					return nil
				}))
			}
		}
		for _, wait := range workers {
			must(t, wait())
		}
	})
}
