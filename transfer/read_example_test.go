package transfer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/transfer"
)

// A poolClient Reads a server's segment "pool", from any goroutine.
type poolClient struct {
	peer *transfer.Peer
	pool atomic.Pointer[transfer.Remote]
}

func (c *poolClient) readAt(ctx context.Context, buffer []byte, offset int64) error {
	for {
		err := c.pool.Load().Read(ctx, transfer.Block{Offset: offset, Buffer: buffer})
		if !errors.Is(err, transfer.ErrStale) {
			return err
		}
		pool, err := c.peer.Open(ctx, "pool")
		if err != nil {
			return err
		}
		c.pool.Store(pool)
	}
}

// The server replaces its segment, and the client opens the new one.
func ExampleRemote_Read() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	server, err := transfer.New(transfer.Config{})
	check(err)
	defer server.Close()
	segment, err := server.Expose("pool", []byte("the old pool"), transfer.ReadOnly)
	check(err)
	address, err := server.Listen("127.0.0.1:0")
	check(err)

	engine, err := transfer.New(transfer.Config{})
	check(err)
	defer engine.Close()
	var client poolClient
	client.peer, err = engine.Dial(ctx, address.String())
	check(err)
	pool, err := client.peer.Open(ctx, "pool")
	check(err)
	client.pool.Store(pool)

	check(segment.Close())
	_, err = server.Expose("pool", []byte("the new pool"), transfer.ReadOnly)
	check(err)

	buffer := make([]byte, 8)
	check(client.readAt(ctx, buffer, 4))
	fmt.Printf("%s\n", buffer)
	// Output: new pool
}
