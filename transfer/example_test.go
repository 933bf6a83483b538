package transfer_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/netdirect-go/netdirect/transfer"
)

// A prefill worker hands the pages of a request's KV cache to a decode worker.
func Example() {
	const page = 64 << 10
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	// The decode worker exposes its cache.
	decode, err := transfer.New(transfer.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer decode.Close()
	cache := make([]byte, 256*page)
	if _, err := decode.Expose("kv", cache, transfer.ReadWrite); err != nil {
		log.Panic(err)
	}
	address, err := decode.Listen("127.0.0.1:0") // ":7000" would use every card.
	if err != nil {
		log.Panic(err)
	}

	// The prefill worker writes two pages into it, and then says so.
	prefill, err := transfer.New(transfer.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer prefill.Close()
	peer, err := prefill.Dial(ctx, address.String())
	if err != nil {
		log.Panic(err)
	}
	kv, err := peer.Open(ctx, "kv")
	if err != nil {
		log.Panic(err)
	}
	pages := make([]byte, 2*page)
	copy(pages[page:], "keys and values")
	err = kv.Write(ctx, transfer.Block{Offset: 17 * page, Buffer: pages[:page]}, transfer.Block{Offset: 3 * page, Buffer: pages[page:]})
	if err != nil {
		log.Panic(err)
	}
	if err := peer.Send(ctx, []byte("request 42 is in pages 17 and 3")); err != nil {
		log.Panic(err)
	}

	// When the decode worker gets the message, the pages are there.
	message, err := decode.Receive(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s: %s\n", message.Data, cache[3*page:][:15])
	// Output: request 42 is in pages 17 and 3: keys and values
}
