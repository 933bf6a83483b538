package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

const depth, inlineSize = 512, 64

// ctx never ends, because the test stops a program that hangs.
var ctx = context.Background()

// An end is one side of the connection.
type end struct {
	address netip.AddrPort // The server listens here.
	// awaitsVerdict says that a Send or Write succeeds only once the peer has taken it.
	awaitsVerdict bool

	adapter            *adapter.Adapter
	receives, requests *cq.CompletionQueue
	connector          *cm.Connector
	pair               *qp.QueuePair
}

func (e *end) config() qp.Config {
	return qp.Config{
		ReceiveCQ: e.receives, InitiatorCQ: e.requests,
		ReceiveQueueDepth: depth, InitiatorQueueDepth: depth, InlineDataSize: inlineSize,
	}
}

func params(privateData []byte) cm.Params {
	return cm.Params{InboundReadLimit: 4, OutboundReadLimit: 4, PrivateData: privateData}
}

func (e *end) awaitRequest() {
	listener := value(e.adapter.CreateListener())
	must(listener.Bind(e.address))
	must(listener.Listen(0))
	fmt.Println("Listening on", value(listener.GetLocalAddress()))
	must(listener.GetConnectionRequest(ctx, e.connector))
}

func (e *end) accept(privateData []byte) {
	e.awaitRequest()
	must(e.connector.Accept(ctx, e.pair, params(privateData)))
}

// connect returns the server's private data.
func (e *end) connect() []byte {
	must(e.connector.Connect(ctx, e.pair, e.address, params(nil)))
	privateData := value(e.connector.GetPrivateData())
	must(e.connector.CompleteConnect(ctx))
	return privateData
}

// awaitEnd waits until the connection has ended, which must be for the given reason.
func (e *end) awaitEnd(reason nd.Status) {
	_ = e.connector.NotifyDisconnect(ctx) // The queue pair's Err says more.
	wantStatus(e.pair.Err(), reason)
}

// A buffer is registered memory.
type buffer struct {
	bytes  []byte
	region *mr.MemoryRegion
}

func (e *end) register(data []byte) buffer {
	region := value(e.adapter.CreateMemoryRegion())
	must(region.Register(data, nd.MRAllowLocalWrite|nd.MRRDMAReadSink|nd.MRAllowRemoteRead|nd.MRAllowRemoteWrite))
	return buffer{data, region}
}

func (b buffer) sge(offset, length int) []nd.SGE {
	return []nd.SGE{{Buffer: b.bytes[offset : offset+length], MemoryRegionToken: b.region.GetLocalToken()}}
}

const grantSize = 12

func encodeGrant(data []byte, token nd.RemoteToken) []byte {
	return append(binary.BigEndian.AppendUint64(nil, mr.Address(data)), value(token.MarshalBinary())...)
}

func decodeGrant(grant []byte) (address uint64, token nd.RemoteToken) {
	must(token.UnmarshalBinary(grant[8:grantSize]))
	return binary.BigEndian.Uint64(grant), token
}

func pattern(seed, size int) []byte {
	data := make([]byte, size)
	rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

// expect checks the next result, and returns its length.
func expect(queue *cq.CompletionQueue, requestContext any, status nd.Status) int {
	var results [1]nd.Result
	value(queue.Wait(ctx, results[:]))
	result := results[0]
	if result.RequestContext != requestContext || result.Status != status {
		panic(fmt.Sprintf("got %+v, want %v for request %v", result, status, requestContext))
	}
	return result.BytesTransferred
}

func wantStatus(err error, status nd.Status) {
	if nd.StatusOf(err) != status {
		panic(fmt.Sprintf("got %v, want %v", err, status))
	}
}

func wantBytes(got, want []byte) {
	if !bytes.Equal(got, want) {
		panic(fmt.Sprintf("got %d bytes %.32x, want %d bytes %.32x", len(got), got, len(want), want))
	}
}

// must panics, so that the stack shows which step of the scenario failed.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func value[V any](v V, err error) V {
	must(err)
	return v
}
