package cm_test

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

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[V any](value V, err error) V {
	check(err)
	return value
}

func newQueuePair(a *adapter.Adapter) *qp.QueuePair {
	queue := must(a.CreateCompletionQueue(cq.Config{}))
	return must(a.CreateQueuePair(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue}))
}

// serve rejects clients until one speaks version 2, and waits for that one to leave.
func serve(ctx context.Context, a *adapter.Adapter, listener *cm.Listener) {
	for {
		connector := must(a.CreateConnector())
		check(listener.GetConnectionRequest(ctx, connector))
		if data := must(connector.GetPrivateData()); len(data) > 0 && data[0] == 2 {
			check(connector.Accept(ctx, newQueuePair(a), cm.Params{InboundReadLimit: 4}))
			check(connector.NotifyDisconnect(ctx))
			return
		}
		check(connector.Reject([]byte{2}))
		check(connector.Close())
	}
}

// A client learns from a Reject which version to ask for, and tries again.
func Example() {
	ctx, local := context.Background(), netip.MustParseAddr("127.0.0.1")
	a := must(adapter.Open(local))
	defer a.Close()

	listener := must(a.CreateListener())
	check(listener.Bind(netip.AddrPortFrom(local, 0)))
	check(listener.Listen(0))
	server, served := must(listener.GetLocalAddress()), make(chan struct{})
	go func() {
		defer close(served)
		serve(ctx, a, listener)
	}()

	connector, pair := must(a.CreateConnector()), newQueuePair(a)
	params := cm.Params{OutboundReadLimit: 16, PrivateData: []byte{3}}
	err := connector.Connect(ctx, pair, server, params)
	if errors.Is(err, nd.ConnectionRefused) {
		params.PrivateData = must(connector.GetPrivateData())[:1]
		fmt.Println("the server wants version", params.PrivateData[0])
		err = connector.Connect(ctx, pair, server, params)
	}
	check(err)
	check(connector.CompleteConnect(ctx))

	_, reads, err := connector.GetReadLimits()
	check(err)
	fmt.Println("connected, with", reads, "Reads at a time")
	check(connector.Disconnect(ctx))
	<-served
	// Output:
	// the server wants version 2
	// connected, with 4 Reads at a time
}
