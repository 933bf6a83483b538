package transfer_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/netdirect-go/netdirect/transfer"
)

const pageSize = 64 << 10

// A prefill worker hands the pages of a request's KV cache to a decode worker.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	cache := make([]byte, 256*pageSize)
	addresses, requests, stopped := make(chan string), make(chan string, 1), make(chan error)
	go func() { stopped <- decodeWorker(ctx, "127.0.0.1:0", cache, addresses, requests) }()

	engine, err := transfer.New(transfer.Config{})
	if err != nil {
		log.Panic(err)
	}
	pages := [][]byte{make([]byte, pageSize), make([]byte, pageSize)}
	copy(pages[1], "keys and values")
	select {
	case address := <-addresses:
		err = handOver(ctx, engine, address, "request 42", pages, []int64{17, 3})
	case err = <-stopped:
	}
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s: %s\n", <-requests, cache[3*pageSize:][:15])

	engine.Close()
	cancel()
	<-stopped
	// Output: request 42: keys and values
}

// decodeWorker exposes its cache, and reports each request whose pages have arrived.
func decodeWorker(ctx context.Context, listenAt string, cache []byte, addresses, requests chan<- string) error {
	engine, err := transfer.New(transfer.Config{})
	if err != nil {
		return err
	}
	defer engine.Close()
	if _, err := engine.Expose("kv", cache, transfer.ReadWrite); err != nil {
		return err
	}
	address, err := engine.Listen(listenAt) // ":7000" listens on every card.
	if err != nil {
		return err
	}
	addresses <- address.String()
	for {
		message, err := engine.Receive(ctx)
		if err != nil {
			return err
		}
		requests <- string(message.Data) // The request's pages are in cache.
	}
}

// handOver Writes a request's pages into the decode worker's cache, and then says so.
func handOver(ctx context.Context, engine *transfer.Engine, address, requestID string, pages [][]byte, slots []int64) error {
	peer, err := engine.Dial(ctx, address)
	if err != nil {
		return err
	}
	kv, err := peer.Open(ctx, "kv")
	if err != nil {
		return err
	}
	var blocks []transfer.Block
	for i, page := range pages { // slots[i] is the page's place at the decode worker.
		blocks = append(blocks, transfer.Block{Offset: slots[i] * pageSize, Buffer: page})
	}
	if err := kv.Write(ctx, blocks...); err != nil {
		return err // The pages are yours again, even after a timeout.
	}
	return peer.Send(ctx, []byte(requestID))
}
