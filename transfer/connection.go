package transfer

import (
	"context"
	"net/netip"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/label"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// A connection is a queue pair, with a completion queue and registered memory of its own.
//
// The dialler opens it with an empty Send, since on iWARP that side must speak first.
type connection struct {
	*domain
	connector *cm.Connector
	queue     *cq.CompletionQueue
	pair      *qp.QueuePair
	memory    []byte
	region    *mr.MemoryRegion
	label     label.Label
}

// prepare makes all but the connector, for a helloControl or a helloData. After a failure c must be closed.
func (c *connection) prepare(kind helloKind, isListening bool) (err error) {
	requests, receives, size, flags := frameSlots, frameSlots, 2*frameSlots*frameSize, nd.MRAllowLocalWrite
	if kind == helloData {
		requests, receives, size, flags = c.dataDepth(), 0, stagingSize, nd.MRRDMAReadSink
	}
	const opening = 1
	if c.queue, err = c.adapter.CreateCompletionQueue(cq.Config{Depth: requests + receives + opening}); err != nil {
		return err
	}
	c.pair, err = c.adapter.CreateQueuePair(qp.Config{
		ReceiveCQ: c.queue, InitiatorCQ: c.queue, InitiatorQueueDepth: requests, ReceiveQueueDepth: receives + opening,
		MaxInitiatorRequestSge: 1, MaxReceiveRequestSge: 1,
	})
	if err != nil {
		return err
	}
	label.Set(c.pair, c.label)
	c.memory = make([]byte, size)
	if c.region, err = c.adapter.Register(c.memory, flags); err == nil && isListening {
		err = c.pair.Receive(nil, nil)
	}
	for slot := 0; slot < receives && err == nil; slot++ {
		err = c.receiveInto(slot)
	}
	return err
}

func (c *connection) params(h hello) cm.Params {
	info := &c.adapter.Info
	return cm.Params{InboundReadLimit: info.MaxInboundReadLimit, OutboundReadLimit: info.MaxOutboundReadLimit, PrivateData: h.encode()}
}

// connect returns the listener's answer also with a refusal.
func (c *connection) connect(ctx context.Context, local netip.Addr, remote netip.AddrPort, h hello) (answer hello, err error) {
	if c.connector, err = c.adapter.CreateConnector(); err != nil {
		return answer, err
	}
	if err = c.connector.Bind(netip.AddrPortFrom(local, 0)); err != nil {
		return answer, err
	}
	if err = c.prepare(h.Kind, false); err != nil {
		return answer, err
	}
	err = c.connector.Connect(ctx, c.pair, remote, c.params(h))
	data, _ := c.connector.GetPrivateData() // There is none unless a listener has answered.
	answer, malformed := parseHello(data)
	switch {
	case malformed != nil && (err == nil || answer.Magic == magic):
		return hello{}, malformed
	case err != nil:
		return answer, err
	}
	if err = c.connector.CompleteConnect(ctx); err != nil {
		return answer, err
	}
	if err = c.pair.Send(nil, nil, 0); err != nil {
		return answer, err
	}
	return answer, c.awaitOpening(ctx)
}

func (c *connection) accept(ctx context.Context, kind helloKind, answer hello) error {
	if err := c.prepare(kind, true); err != nil {
		return err
	}
	if err := c.connector.Accept(ctx, c.pair, c.params(answer)); err != nil {
		return err
	}
	return c.awaitOpening(ctx)
}

func (c *connection) awaitOpening(ctx context.Context) error {
	var results [1]nd.Result
	if _, err := c.queue.Wait(ctx, results[:]); err != nil {
		return err
	}
	return c.check(&results[0])
}

// check returns why the connection has ended, if result says that it has.
func (c *connection) check(result *nd.Result) error {
	if result.Status == nd.Success {
		return nil
	}
	if cause := c.pair.Err(); cause != nil {
		return cause
	}
	return result.Err()
}

// close also takes a connection that is incomplete. Its parts fail to close only with their device.
func (c *connection) close() {
	c.pair.Close()
	c.connector.Close()
	c.region.Close()
	c.queue.Close()
}
