package transfer_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/netdirect-go/netdirect/transfer"
)

const pageSize = 64 << 10

// A client Writes pages into a server's pool, and then tells it so.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	pool := make([]byte, 256*pageSize)
	addresses, requests, stopped := make(chan string), make(chan string, 1), make(chan error)
	go func() { stopped <- serve(ctx, "127.0.0.1:0", pool, addresses, requests) }()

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
	fmt.Printf("%s: %s\n", <-requests, pool[3*pageSize:][:15])

	engine.Close()
	cancel()
	<-stopped
	// Output: request 42: keys and values
}

// serve exposes a pool, and reports each request whose pages have arrived.
func serve(ctx context.Context, listenAt string, pool []byte, addresses, requests chan<- string) error {
	engine, err := transfer.New(transfer.Config{})
	if err != nil {
		return err
	}
	defer engine.Close()
	if _, err := engine.Expose("pool", pool, transfer.ReadWrite); err != nil {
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
		requests <- string(message.Data) // The request's pages are in pool.
	}
}

// handOver Writes a request's pages into the server's pool, and then says so.
func handOver(ctx context.Context, engine *transfer.Engine, address, requestID string, pages [][]byte, slots []int64) error {
	peer, err := engine.Dial(ctx, address)
	if err != nil {
		return err
	}
	pool, err := peer.Open(ctx, "pool")
	if err != nil {
		return err
	}
	var blocks []transfer.Block
	for i, page := range pages { // slots[i] is the page's place in the server's pool.
		blocks = append(blocks, transfer.Block{Offset: slots[i] * pageSize, Buffer: page})
	}
	if err := pool.Write(ctx, blocks...); err != nil {
		return err // The pages are yours again, even after a timeout.
	}
	return peer.Send(ctx, []byte(requestID))
}
