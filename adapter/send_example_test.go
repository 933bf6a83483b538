package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// A client sends one message to a server, with ND2's own calls.
func Example_send() {
	ctx := context.Background()
	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		log.Panic(err)
	}
	defer a.Close()

	listener, err := listen(a, netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		log.Panic(err)
	}
	address, err := listener.GetLocalAddress()
	if err != nil {
		log.Panic(err)
	}
	served := make(chan error)
	go func() { served <- runServer(ctx, a, listener) }()
	if err := errors.Join(runClient(ctx, address), <-served); err != nil {
		log.Panic(err)
	}
	// Output: header:payload
}

func createQueues(a *adapter.Adapter) (*cq.CompletionQueue, *qp.QueuePair, error) {
	const depth = 16
	queue, err := a.CreateCompletionQueue(cq.Config{Depth: 2 * depth})
	if err != nil {
		return nil, nil, err
	}
	pair, err := a.CreateQueuePair(qp.Config{
		ReceiveCQ: queue, ReceiveQueueDepth: depth, MaxReceiveRequestSge: 1,
		InitiatorCQ: queue, InitiatorQueueDepth: depth, MaxInitiatorRequestSge: 2,
	})
	return queue, pair, err
}

func runClient(ctx context.Context, server netip.AddrPort) error {
	local, err := adapter.ResolveAddress(server.Addr()) // NdResolveAddress
	if err != nil {
		return err
	}
	a, err := adapter.Open(local) // NdOpenAdapter
	if err != nil {
		return err
	}
	defer a.Close() // closes every object that the adapter has created

	queue, pair, err := createQueues(a)
	if err != nil {
		return err
	}
	connector, err := a.CreateConnector()
	if err != nil {
		return err
	}
	if err := connector.Connect(ctx, pair, server, cm.Params{}); err != nil {
		return err
	}
	if err := connector.CompleteConnect(ctx); err != nil {
		return err
	}
	if err := send(ctx, a, pair, queue); err != nil {
		return err
	}
	return connector.Disconnect(ctx)
}

// send gathers one message from two parts of a buffer.
func send(ctx context.Context, a *adapter.Adapter, pair *qp.QueuePair, queue *cq.CompletionQueue) error {
	buffer := []byte("header:.........payload")
	region, err := a.CreateMemoryRegion()
	if err != nil {
		return err
	}
	defer region.Close()
	if err := region.Register(buffer, 0); err != nil {
		return err
	}
	sge := []nd.SGE{
		{Buffer: buffer[:7], MemoryRegionToken: region.GetLocalToken()},
		{Buffer: buffer[16:], MemoryRegionToken: region.GetLocalToken()},
	}
	if err := pair.Send(nil, sge, 0); err != nil {
		return err
	}
	results := make([]nd.Result, 1)
	for queue.GetResults(results) == 0 {
		if err := queue.Notify(ctx, nd.NotifyAny); err != nil {
			return err
		}
	}
	return results[0].Err()
}

func listen(a *adapter.Adapter, address netip.AddrPort) (*cm.Listener, error) {
	listener, err := a.CreateListener()
	if err != nil {
		return nil, err
	}
	if err := listener.Bind(address); err != nil {
		return nil, err
	}
	return listener, listener.Listen(0)
}

func runServer(ctx context.Context, a *adapter.Adapter, listener *cm.Listener) error {
	connector, err := a.CreateConnector()
	if err != nil {
		return err
	}
	if err := listener.GetConnectionRequest(ctx, connector); err != nil {
		return err
	}
	queue, pair, err := createQueues(a)
	if err != nil {
		return err
	}
	inbox := make([]byte, 64)
	region, err := a.Register(inbox, nd.MRAllowLocalWrite) // CreateMemoryRegion and Register
	if err != nil {
		return err
	}
	if err := pair.Receive(nil, []nd.SGE{region.SGE(inbox)}); err != nil { // before Accept
		return err
	}
	if err := connector.Accept(ctx, pair, cm.Params{}); err != nil {
		return err
	}
	results := make([]nd.Result, 1)
	if _, err := queue.Wait(ctx, results); err != nil { // the loop of GetResults and Notify
		return err
	}
	if err := results[0].Err(); err != nil {
		return errors.Join(err, pair.Err()) // A result has only a status. The queue pair has the cause.
	}
	fmt.Printf("%s\n", inbox[:results[0].BytesTransferred])
	return connector.NotifyDisconnect(ctx)
}
