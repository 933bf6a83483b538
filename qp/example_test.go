package qp_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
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

// connect returns both ends of a connection, each with a completion queue of its own.
func connect() (a *adapter.Adapter, client, server *qp.QueuePair) {
	ctx, local := context.Background(), netip.MustParseAddr("127.0.0.1")
	a = must(adapter.Open(local))
	create := func() *qp.QueuePair {
		queue := must(a.CreateCompletionQueue(cq.Config{}))
		return must(a.CreateQueuePair(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, InlineDataSize: 64}))
	}
	client, server = create(), create()
	params := cm.Params{InboundReadLimit: 1, OutboundReadLimit: 1}

	listener := must(a.CreateListener())
	check(listener.Bind(netip.AddrPortFrom(local, 0)))
	check(listener.Listen(0))
	accepted := make(chan error)
	go func() {
		connector := must(a.CreateConnector())
		check(listener.GetConnectionRequest(ctx, connector))
		accepted <- connector.Accept(ctx, server, params)
	}()
	connector := must(a.CreateConnector())
	check(connector.Connect(ctx, client, must(listener.GetLocalAddress()), params))
	check(connector.CompleteConnect(ctx))
	check(<-accepted)
	return a, client, server
}

func register(a *adapter.Adapter, buffer []byte, flags nd.MRFlags) (*mr.MemoryRegion, []nd.SGE) {
	region := must(a.CreateMemoryRegion())
	check(region.Register(buffer, flags))
	return region, []nd.SGE{{Buffer: buffer, MemoryRegionToken: region.GetLocalToken()}}
}

func nextResult(pair *qp.QueuePair) nd.Result {
	var results [1]nd.Result
	must(pair.Config().InitiatorCQ.Wait(context.Background(), results[:]))
	return results[0]
}

func ExampleQueuePair_Send() {
	a, client, server := connect()
	defer a.Close()

	inbox := make([]byte, 64)
	_, sge := register(a, inbox, nd.MRAllowLocalWrite)
	check(server.Receive(nil, sge))
	check(client.Send(nil, []nd.SGE{{Buffer: []byte("hello")}}, nd.OpInline|nd.OpSilentSuccess))

	result := nextResult(server)
	check(result.Err())
	fmt.Printf("%s\n", inbox[:result.BytesTransferred])
	// Output: hello
}

// A real server would send the address and the token in a message.
func ExampleQueuePair_Write() {
	a, client, server := connect()
	defer a.Close()

	board := make([]byte, 6)
	region, _ := register(a, board, nd.MRAllowRemoteWrite)
	_, sge := register(a, []byte("hello!"), 0)
	check(client.Write(nil, sge, mr.Address(board), region.GetRemoteToken(), 0))

	check(server.WaitByte(context.Background(), &board[5], '!'))
	fmt.Printf("%s\n", board)
	// Output: hello!
}

// A ticket counter, and a lock that holds its owner's number.
func ExampleQueuePair_FetchAndAdd() {
	a, client, _ := connect()
	defer a.Close()

	words := must(mr.Alloc(16)) // aligned, and on shm the client works on it directly
	region, _ := register(a, words, nd.MRAllowRemoteAtomic)
	counter, lock, token := mr.Address(words), mr.Address(words[8:]), region.GetRemoteToken()

	old := make([]byte, 8)
	_, sge := register(a, old, nd.MRAllowLocalWrite)
	for range 2 {
		check(client.FetchAndAdd(nil, sge, counter, token, 1, 0))
		check(nextResult(client).Err())
		fmt.Println("ticket", binary.NativeEndian.Uint64(old))
	}
	for owner := uint64(1); owner <= 2; owner++ {
		check(client.CompareAndSwap(nil, sge, lock, token, 0, owner, 0))
		check(nextResult(client).Err())
		fmt.Println(owner, "has the lock:", binary.NativeEndian.Uint64(old) == 0)
	}
	// Output:
	// ticket 0
	// ticket 1
	// 1 has the lock: true
	// 2 has the lock: false
}

// The immediate value says where the data is.
func ExampleQueuePair_WriteWithImmediate() {
	a, client, server := connect()
	defer a.Close()

	board := make([]byte, 64)
	region, _ := register(a, board, nd.MRAllowRemoteWrite)
	check(server.Receive(nil, nil))

	const offset = 40
	_, sge := register(a, []byte("hello"), 0)
	check(client.WriteWithImmediate(nil, sge, mr.Address(board)+offset, region.GetRemoteToken(), offset, 0))

	result := nextResult(server)
	check(result.Err())
	fmt.Printf("%v at %d: %s\n", result.RequestType, result.Immediate, board[result.Immediate:][:result.BytesTransferred])
	// Output: ReceiveImmediate at 40: hello
}

// A window opens a part of a region to one peer, until it is invalidated.
func ExampleQueuePair_Bind() {
	a, client, server := connect()
	defer a.Close()

	record := []byte("secret, public")
	region, _ := register(a, record, 0)
	window, public := must(a.CreateMemoryWindow()), record[8:]
	check(server.Bind(nil, region, window, public, nd.OpAllowRead))
	check(nextResult(server).Err())

	copied := make([]byte, len(public))
	_, sge := register(a, copied, nd.MRAllowLocalWrite|nd.MRRDMAReadSink)
	check(client.Read(nil, sge, mr.Address(public), window.GetRemoteToken(), 0))
	check(nextResult(client).Err())
	fmt.Printf("%s\n", copied)

	check(client.Read(nil, sge, mr.Address(record), window.GetRemoteToken(), 0))
	fmt.Println(nextResult(client).Status, nd.StatusOf(client.Err()))
	// Output:
	// public
	// ND_ACCESS_VIOLATION ND_ACCESS_VIOLATION
}
