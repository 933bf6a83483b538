// Package traffic runs Sends, Writes and Reads over a connection, checks every
// byte, and checks that every request gets exactly one result. It uses only the
// public API.
//
// An error with the status nd.Unsuccessful is a finding. Any other is the SDK's
// own report, such as why the connection ended.
package traffic

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

const (
	laneCount  = 4 // rounds that run at once
	maxPayload = 192 << 10
	slotSize   = headerSize + maxPayload
	queueDepth = 64
)

// A Style is how one end goes about its work.
type Style struct {
	Alloc bool // memory from mr.Alloc, not from the Go heap
	Sleep bool // wait in Notify, without spinning first
}

// StyleOf returns each style in turn as n counts up.
func StyleOf(n int) Style { return Style{Alloc: n&1 != 0, Sleep: n&2 != 0} }

// A Conn is one end of a connection. The end that dialed calls Drive, and the
// other Serve.
type Conn struct {
	Pair      *qp.QueuePair
	Connector *cm.Connector
	// Rounds and Bytes count what this end has verified.
	Rounds, Bytes atomic.Int64

	style  Style
	queue  *cq.CompletionQueue
	memory []byte
	region *mr.MemoryRegion
	peer   grant
	undo   []func() error

	lanes       [laneCount]lane
	begun       uint64 // rounds
	outstanding int
}

// A grant is an end's private data.
type grant struct {
	Address uint64
	Token   nd.RemoteToken
}

// Dial connects to a listener whose program calls Accept.
func Dial(ctx context.Context, a *adapter.Adapter, remote netip.AddrPort, style Style) (*Conn, error) {
	return establish(a, style, func(c *Conn) error {
		if err := c.Connector.Connect(ctx, c.Pair, remote, c.params()); err != nil {
			return err
		}
		if err := c.readGrant(); err != nil {
			return err
		}
		return c.Connector.CompleteConnect(ctx)
	})
}

// Accept takes the listener's next connection.
func Accept(ctx context.Context, a *adapter.Adapter, listener *cm.Listener, style Style) (*Conn, error) {
	return establish(a, style, func(c *Conn) error {
		if err := listener.GetConnectionRequest(ctx, c.Connector); err != nil {
			return err
		}
		return c.Connector.Accept(ctx, c.Pair, c.params())
	})
}

func establish(a *adapter.Adapter, style Style, handshake func(*Conn) error) (*Conn, error) {
	c := &Conn{style: style}
	for _, step := range []func() error{
		func() error { return c.createMemory(a) },
		func() error { return c.createQueues(a) },
		c.postReceives,
		func() error { return handshake(c) },
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

func (c *Conn) createMemory(a *adapter.Adapter) (err error) {
	const size = laneCount * slotsPerLane * slotSize
	if !c.style.Alloc {
		c.memory = make([]byte, size)
	} else if c.memory, err = mr.Alloc(size); err != nil {
		return err
	} else {
		c.undo = append(c.undo, func() error { return mr.Free(c.memory) })
	}
	if c.region, err = a.CreateMemoryRegion(); err != nil {
		return err
	}
	c.undo = append(c.undo, c.region.Close)
	return c.region.Register(c.memory, nd.MRAllowRemoteRead|nd.MRAllowRemoteWrite|nd.MRRDMAReadSink)
}

func (c *Conn) createQueues(a *adapter.Adapter) (err error) {
	if c.queue, err = a.CreateCompletionQueue(cq.Config{Depth: queueDepth + laneCount}); err != nil {
		return err
	}
	c.undo = append(c.undo, c.queue.Close)
	if c.Pair, err = a.CreateQueuePair(qp.Config{
		ReceiveCQ: c.queue, InitiatorCQ: c.queue,
		ReceiveQueueDepth: laneCount, InitiatorQueueDepth: queueDepth, MaxInitiatorRequestSge: 2,
	}); err != nil {
		return err
	}
	c.undo = append(c.undo, c.Pair.Close)
	if c.Connector, err = a.CreateConnector(); err != nil {
		return err
	}
	c.undo = append(c.undo, c.Connector.Close)
	return nil
}

func (c *Conn) params() cm.Params {
	data, _ := binary.Append(nil, binary.LittleEndian, grant{mr.Address(c.memory), c.region.GetRemoteToken()})
	return cm.Params{InboundReadLimit: laneCount / 2, OutboundReadLimit: laneCount / 2, PrivateData: data}
}

func (c *Conn) readGrant() error {
	data, err := c.Connector.GetPrivateData()
	if err == nil {
		_, err = binary.Decode(data, binary.LittleEndian, &c.peer)
	}
	return err
}

// Close frees all that the connection has, without a Disconnect.
func (c *Conn) Close() (err error) {
	for ; len(c.undo) > 0; c.undo = c.undo[:len(c.undo)-1] {
		err = errors.Join(err, c.undo[len(c.undo)-1]())
	}
	return err
}
